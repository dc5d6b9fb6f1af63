// What is particular to one framework.
import 'reflect-metadata'
import http2 from 'node:http2'
import { gzipSync } from 'node:zlib'
import { getRequestListener } from '@hono/node-server'
import { RESPONSE_ALREADY_SENT } from '@hono/node-server/utils/response'
import { Catch, Controller, Get, HttpException, Module, Req } from '@nestjs/common'
import { NestFactory } from '@nestjs/core'
import express from 'express'
import Fastify from 'fastify'
import { Hono } from 'hono'
import { cors } from 'hono/cors'
import Koa from 'koa'
import { describe, expect, it, onTestFinished, vi } from 'vitest'
import { protect as protectExpress } from '../../src/adapters/express.js'
import { protect as protectFastify } from '../../src/adapters/fastify.js'
import { protect as protectFetch } from '../../src/adapters/fetch.js'
import { protect as protectHono } from '../../src/adapters/hono.js'
import { protect as protectKoa } from '../../src/adapters/koa.js'
import { Protect } from '../../src/adapters/nest.js'
import { memoryStore } from '../../src/index.js'
import { testStore } from '../../src/testing/index.js'
import { send, serve, statuses } from '../support/net.js'

const oneAMinute = (more = {}) => ({ name: 'api', limits: '1/min', store: memoryStore(), ...more })
const twice = (request) => statuses([request, request])
const runtime = { peer: () => '192.0.2.1' }
const ok = async () => 'ok'

describe('Express', () => {
  it('matches the full path under a mount, and leaves the URL alone', async () => {
    const app = express().use('/v1', protectExpress(oneAMinute({ match: '/v1/items' })))
    const url = await serve(app.get('/v1/items', (request, response) => response.send(request.url)))
    expect((await send(url, '/v1/items?a=1')).body).toBe('/v1/items?a=1')
    expect((await send(url, '/v1/items')).status).toBe(429)
  })

  it('does nothing if the response ended while the store was answering', async () => {
    const guard = protectExpress(oneAMinute({ store: testStore() }))
    const later = vi.fn()
    const timeOut = (_, response, next) => {
      next()
      response.status(504).end()
    }
    const url = await serve(express().use(timeOut, guard, later))
    expect(await twice(() => send(url))).toEqual([504, 504])
    expect(later).not.toHaveBeenCalled()
  })

  /** Like compression and session middleware, which act only when the head is written. */
  const atTheHead =
    (change, encode = (body) => body) =>
    (_, response, next) => {
      const { writeHead, end } = response
      response.writeHead = (...args) => writeHead.apply(change(response), args)
      response.end = (body) => end.call(response, encode(body))
      next()
    }

  it.each(['before', 'after'])(
    'replays a response with compression %s the guard',
    async (place) => {
      const zip = (_, response, next) => {
        const { end } = response
        response.end = (body) => {
          if (response.hasHeader('content-encoding')) return end.call(response, body)
          return end.call(response.setHeader('content-encoding', 'gzip'), gzipSync(body))
        }
        next()
      }
      const chain = [zip, protectExpress(oneAMinute({ onLimit: 'stale' }))]
      const app = express().use(place === 'before' ? chain : chain.reverse())
      const url = await serve(app.use((_, response) => response.end('hello')))
      await (await fetch(url)).text()
      expect(await (await fetch(url)).text()).toBe('hello')
    },
  )

  it('keeps no response that earlier middleware adds a cookie to', async () => {
    const session = atTheHead((response) => response.setHeader('set-cookie', 'id=1'))
    const app = express().use(session, protectExpress(oneAMinute({ onLimit: 'stale' })))
    const url = await serve(app.use((_, response) => response.end('hello')))
    expect(await twice(() => send(url))).toEqual([200, 429])
  })
})

describe('Fastify', () => {
  it('protects earlier, later and missing routes even if it is not awaited', async () => {
    const app = Fastify().get('/earlier', ok)
    app.register(async (child) => child.get('/child', ok))
    app.register(protectFastify(oneAMinute()))
    app.get('/later', ok)
    const seen = []
    for (const path of ['/later', '/later', '/earlier', '/child', '/missing']) {
      seen.push((await app.inject(path)).statusCode)
    }
    expect(seen).toEqual([200, 429, 429, 429, 429])
  })

  it.each(['onRequest', 'preHandler'])("is a route's %s hook, before onSend", async (hook) => {
    const app = Fastify()
    app.addHook('onSend', async (_, reply) => void reply.header('x-hook', 'ran'))
    app.get('/guarded', { [hook]: protectFastify(oneAMinute()) }, ok).get('/open', ok)
    await app.inject('/guarded')
    expect(await app.inject('/guarded')).toMatchObject({
      statusCode: 429,
      headers: { 'x-hook': 'ran' },
    })
    expect((await app.inject('/open')).statusCode).toBe(200)
  })

  it.each(['inject', 'HTTP/2'])('leaves a body that a rule has read, over %s', async (way) => {
    const guard = protectFastify(oneAMinute())
    const admit = guard.policy.admit.bind(guard.policy)
    let seen: unknown
    guard.policy.admit = async (request) => {
      seen = String((await request.body(100)).bytes)
      return admit(request)
    }
    const app = Fastify({ http2: way === 'HTTP/2' }).register(guard)
    app.post('/', async (request) => request.body.name)
    const [body, type] = ['{"name":"Ann"}', { 'content-type': 'application/json' }]
    async function overHttp2() {
      const session = http2.connect(await app.listen({ host: '127.0.0.1', port: 0 }))
      onTestFinished(() => {
        session.destroy()
        return app.close()
      })
      return (
        await session
          .request({ ':method': 'POST', ...type })
          .end(body)
          .toArray()
      ).join('')
    }
    const inject = async () =>
      (await app.inject({ url: '/', method: 'POST', headers: type, body })).body
    expect(await (way === 'inject' ? inject() : overHttp2())).toBe('Ann')
    expect(seen).toBe(body)
  })
})

describe('Koa', () => {
  it('keeps its headers on a thrown error', async () => {
    const app = new Koa().use(protectKoa(oneAMinute())).use((context) => context.throw(404))
    const response = await send(await serve(app.callback()))
    expect(response).toMatchObject({ status: 404, headers: { 'x-ratelimit-remaining': '0' } })
  })
})

describe('NestJS', () => {
  it('guards a method by its decorator, and refuses through exception filters', async () => {
    @Controller()
    class Items {
      @Get('guarded')
      @Protect(oneAMinute())
      guarded(@Req() request) {
        return request.headgate.limiter
      }
      @Get('open')
      open() {}
    }
    @Module({ controllers: [Items] })
    class Application {}
    @Catch(HttpException)
    class Filter {
      catch(exception, host) {
        host.switchToHttp().getResponse().status(exception.getStatus()).json({ filtered: true })
      }
    }
    const app = await NestFactory.create(Application, { logger: false })
    const url = await serve((await app.useGlobalFilters(new Filter()).init()).getHttpServer())

    expect((await send(url, '/guarded')).body).toBe('api')
    expect(await send(url, '/guarded')).toMatchObject({
      status: 429,
      body: '{"filtered":true}',
      headers: { 'x-ratelimit-remaining': '0' },
    })
    expect((await send(url, '/open')).status).toBe(200)
  })
})

describe.each([
  ['Fetch', (policy, handler) => protectFetch(policy, runtime)(handler)],
  [
    'Hono',
    (policy, handler) => new Hono().use(protectHono(policy, runtime)).all('*', handler).fetch,
  ],
])('%s', (_, guarded) => {
  const request = () => new Request('https://api.example/')

  it('adds headers to an immutable response', async () => {
    const upstream = await serve((_, response) =>
      response.writeHead(202, { 'x-own': '1' }).end('up'),
    )
    const proxied = await guarded(oneAMinute(), () => fetch(upstream))(request())
    expect([proxied.status, await proxied.text()]).toEqual([202, 'up'])
    expect(Object.fromEntries(proxied.headers)).toMatchObject({
      'x-own': '1',
      'x-ratelimit-limit': '1',
    })

    const moved = await guarded(oneAMinute(), () => Response.redirect(upstream, 307))(request())
    expect([moved.status, moved.headers.get('x-ratelimit-limit')]).toEqual([307, '1'])
  })

  it('frees a slot even if nobody reads the response', async () => {
    const handle = guarded(oneAMinute({ limits: { concurrent: 1 } }), () => new Response('ok'))
    await handle(request())
    await new Promise((resolve) => setImmediate(resolve))
    expect((await handle(request())).status).toBe(200)
  })
})

describe('without a client address', () => {
  it('counts everyone together, believes no header, and says so', async () => {
    const warn = vi.fn()
    const handle = protectFetch(oneAMinute({ logger: { warn } }))(() => new Response())
    const from = (address) => () =>
      handle(new Request('https://api.example/', { headers: { 'cf-connecting-ip': address } }))
    expect(await statuses([from('192.0.2.1'), from('192.0.2.2')])).toEqual([200, 429])
    expect(warn).toHaveBeenCalledExactlyOnceWith(expect.stringContaining('no client address'))
  })
})

describe('Hono', () => {
  it.each([
    ['its own headers', { 'x-ratelimit-remaining-tokens': '7' }, '1'],
    ['its own limit', { 'x-ratelimit-limit': '7' }, '7'],
  ])('sends one limit on Node, for a response with %s', async (_, headers, limit) => {
    const app = new Hono().use(protectHono(oneAMinute()))
    app.get('/', () => new Response('ok', { headers }))
    const url = await serve(getRequestListener(app.fetch, { overrideGlobalObjects: false }))
    expect((await send(url)).headers).toMatchObject({ ...headers, 'x-ratelimit-limit': limit })
  })

  it("adds headers for a handler that writes Node's response itself", async () => {
    const app = new Hono().use(protectHono(oneAMinute()))
    app.get('/', ({ env }) => {
      env.outgoing.writeHead(200, 'Fine', ['X-Own', '1']).end()
      return RESPONSE_ALREADY_SENT
    })
    const url = await serve(getRequestListener(app.fetch, { overrideGlobalObjects: false }))
    expect((await send(url)).headers).toMatchObject({ 'x-own': '1', 'x-ratelimit-limit': '1' })
  })

  it("keeps earlier middleware's headers on a refusal", async () => {
    const origin = 'https://app.example'
    const app = new Hono().use(cors({ origin, credentials: true, exposeHeaders: ['X-Own'] }))
    app.use(protectHono(oneAMinute(), runtime)).get('/', (context) => context.text('ok'))
    await app.request('/')
    const { status, headers } = await app.request('/', { headers: { origin } })
    expect([status, headers.get('access-control-allow-origin')]).toEqual([429, origin])
    expect(headers.get('access-control-expose-headers')).toMatch(/X-Own.*Retry-After/)
  })
})

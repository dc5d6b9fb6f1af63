// The same small application on every framework, each written in that framework's own way.
import 'reflect-metadata'
import http from 'node:http'
import { pipeline, Readable } from 'node:stream'
import { text } from 'node:stream/consumers'
import { getRequestListener } from '@hono/node-server'
import { All, Controller, Module, Req, Res } from '@nestjs/common'
import { NestFactory } from '@nestjs/core'
import { ExpressAdapter } from '@nestjs/platform-express'
import { FastifyAdapter } from '@nestjs/platform-fastify'
import express5 from 'express'
import express4 from 'express4'
import Fastify from 'fastify'
import { Hono } from 'hono'
import Koa from 'koa'
import { onTestFinished } from 'vitest'
import { protect as protectExpress } from '../../src/adapters/express.js'
import { protect as protectFastify } from '../../src/adapters/fastify.js'
import { decisionOf, protect as protectFetch } from '../../src/adapters/fetch.js'
import { protect as protectHono } from '../../src/adapters/hono.js'
import { protect as protectKoa } from '../../src/adapters/koa.js'
import { protect as protectNest } from '../../src/adapters/nest.js'
import { protect as protectNode } from '../../src/adapters/node.js'
import type { Decision } from '../../src/index.js'

export interface Call {
  path: string
  decision: Decision | undefined
  header(name: string): string | undefined
  text(): Promise<string>
}

export interface Answer {
  status: number
  headers: Record<string, string>
  body: string | Readable
}

export interface Framework {
  name: string
  protect(policy)
  build(guards, handle: (call: Call) => Promise<Answer>): Promise<http.Server> | http.Server
}

/** A header of whatever a framework gives to users' functions. */
export function headerOf(native, name: string): string | undefined {
  const headers = native.headers ?? native.req.raw.headers
  return (typeof headers.get === 'function' ? headers.get(name) : headers[name]) ?? undefined
}

function nodeCall(request, decision): Call {
  const header = (name) => request.headers[name]
  return { path: request.url, decision, header, text: () => text(request) }
}

function webCall(request, decision): Call {
  const { pathname, search } = new URL(request.url)
  const header = (name) => headerOf(request, name)
  return { path: pathname + search, decision, header, text: () => request.text() }
}

function writeToNode(response, { status, headers, body }: Answer) {
  response.writeHead(status, headers)
  if (typeof body === 'string') response.end(body)
  else pipeline(body, response, () => {})
}

function webResponse({ body, ...init }: Answer) {
  return new Response(typeof body === 'string' ? body : Readable.toWeb(body), init)
}

/** Hono's server replaces the global classes with its own, for the current test only. */
function webServer(fetch, overrideGlobalObjects) {
  const { Request, Response } = globalThis
  onTestFinished(() => {
    Object.defineProperties(globalThis, {
      Request: { value: Request },
      Response: { value: Response },
    })
  })
  return http.createServer(getRequestListener(fetch, { overrideGlobalObjects }))
}

const node: Framework = {
  name: 'node:http',
  protect: protectNode,
  build: (guards, handle) =>
    http.createServer(async (request, response) => {
      try {
        for (const guard of guards) if (!(await guard(request, response))) return
        writeToNode(response, await handle(nodeCall(request, request.headgate)))
      } catch {
        response.writeHead(500).end()
      }
    }),
}

function sendWithExpress(response, { status, headers, body }: Answer) {
  response.status(status).set(headers)
  if (typeof body === 'string') response.send(body)
  else pipeline(body, response, () => {})
}

const expressOn = (name, express): Framework => ({
  name,
  protect: protectExpress,
  build(guards, handle) {
    const app = express().use(guards, (request, response, next) => {
      const answering = handle(nodeCall(request, request.headgate))
      answering.then((answer) => sendWithExpress(response, answer), next)
    })
    return http.createServer(app)
  },
})

async function answerWithFastify(request, reply, handle) {
  const call = { ...nodeCall(request.raw, request.headgate), text: async () => request.body }
  const { status, headers, body } = await handle(call)
  return reply.code(status).headers(headers).send(body)
}

const fastify: Framework = {
  name: 'Fastify',
  protect: protectFastify,
  async build(guards, handle) {
    const app = Fastify()
    for (const guard of guards) await app.register(guard)
    app.all('/*', (request, reply) => answerWithFastify(request, reply, handle))
    await app.ready()
    return app.server
  },
}

const koa: Framework = {
  name: 'Koa',
  protect: protectKoa,
  build(guards, handle) {
    const app = Object.assign(new Koa(), { silent: true })
    for (const guard of guards) app.use(guard)
    app.use(async (context) => {
      const { status, headers, body } = await handle(nodeCall(context.req, context.state.headgate))
      Object.assign(context, { status, body }).set(headers)
    })
    return http.createServer(app.callback())
  },
}

function honoApp(guards, handle) {
  const app = new Hono().onError((_, context) => context.text('failed', 500))
  for (const guard of guards) app.use(guard)
  return app.all('*', async (c) => webResponse(await handle(webCall(c.req.raw, c.get('headgate')))))
}

const hono: Framework = {
  name: 'Hono on Node',
  protect: protectHono,
  build: (guards, handle) => webServer(honoApp(guards, handle).fetch, true),
}

const portableHono: Framework = {
  name: 'Hono on web standards',
  protect: (policy) => protectHono(policy, { peer: (context) => context.env.address }),
  build(guards, handle) {
    const app = honoApp(guards, handle)
    const fetch = (request, { incoming }) =>
      app.fetch(request, { address: incoming.socket.remoteAddress })
    return webServer(fetch, false)
  },
}

const fetchHandler: Framework = {
  name: 'Fetch',
  protect: protectFetch,
  build(guards, handle) {
    const handler = async (request) =>
      webResponse(await handle(webCall(request, decisionOf(request))))
    return webServer(
      guards.reduceRight((inner, guard) => guard(inner), handler),
      false,
    )
  },
}

const nestOn = (name, Adapter, answer): Framework => ({
  name,
  protect: protectNest,
  async build(guards, handle) {
    @Controller()
    class Everything {
      @All(Adapter === FastifyAdapter ? '*' : '{*path}')
      async all(@Req() request, @Res() response) {
        await answer(request, response, handle)
      }
    }
    @Module({ controllers: [Everything] })
    class Application {}

    const app = await NestFactory.create(Application, new Adapter(), { logger: false })
    await app.useGlobalGuards(...guards).init()
    await app.getHttpAdapter().getInstance().ready?.()
    return app.getHttpServer()
  },
})

export const FRAMEWORKS: Framework[] = [
  node,
  expressOn('Express 4', express4),
  expressOn('Express 5', express5),
  fastify,
  koa,
  hono,
  portableHono,
  fetchHandler,
  nestOn('NestJS on Express', ExpressAdapter, async (request, response, handle) => {
    sendWithExpress(response, await handle(nodeCall(request, request.headgate)))
  }),
  nestOn('NestJS on Fastify', FastifyAdapter, answerWithFastify),
]

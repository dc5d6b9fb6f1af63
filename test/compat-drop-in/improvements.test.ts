// Where the drop-in is right and the original is not.
import { execFileSync } from 'node:child_process'
import { once } from 'node:events'
import { setImmediate } from 'node:timers/promises'
import express from 'express'
import { describe, expect, it, vi } from 'vitest'
import { DAY, MemoryStore, rateLimit } from '../../src/compat/index.js'
import { recordingLogger, serveApp, statusesOf, stopTime } from './rig.js'

const logger = recordingLogger()

/** Middleware that holds requests for `/slow` until they are released. */
function gate() {
  const held: { res: express.Response; next(): void }[] = []
  const middleware = (req, res, next) => (req.path === '/slow' ? held.push({ res, next }) : next())
  return { middleware, held, filled: () => vi.waitUntil(() => held.length > 0, 30_000) }
}

it('keeps a window of 30 days', async () => {
  const wait = stopTime()
  const get = await serveApp(rateLimit({ limit: 1, windowMs: 30 * DAY }))
  expect(await statusesOf(get, 2)).toEqual([200, 429])
  wait(29 * DAY)
  expect((await get()).headers['retry-after']).toBe('86400')
  wait(DAY)
  expect((await get()).status).toBe(200)
})

function foreignStore() {
  const inner = new MemoryStore()
  const { increment, decrement, resetKey } = inner
  const [up, down, reset] = [increment, decrement, resetKey].map((it) => it.bind(inner))
  return { increment: up, decrement: down, resetKey: reset }
}

it.each([
  ['its own store', () => undefined],
  ['a third-party store', foreignStore],
])('refunds nothing into the next window, on %s', async (_, store) => {
  const wait = stopTime()
  const { middleware, held, filled } = gate()
  const limiter = rateLimit({ limit: 1, skipFailedRequests: true, store: store() })
  const get = await serveApp([limiter, middleware])
  const slow = get('/slow?status=500')
  await filled()
  wait(60_000)
  expect((await get()).status).toBe(200)
  held[0].next()
  await slow
  expect((await get()).status).toBe(429)
})

it.each([
  ['skipFailedRequests', 200],
  ['skipSuccessfulRequests', 429],
])('takes a client that left as a failure, with %s', async (option, status) => {
  const { middleware, held, filled } = gate()
  const get = await serveApp([rateLimit({ limit: 1, [option]: true }), middleware])
  const client = new AbortController()
  get('/slow', {}, client.signal).catch(() => {})
  await filled()
  client.abort()
  await once(held[0].res, 'close')
  expect((await get()).status).toBe(status)
})

describe('a limiter made for each request', () => {
  const tiers = { free: { windowMs: 60_000, max: 2 }, pro: { windowMs: 60_000, max: 4 } }
  const keyGenerator = (req) => req.query.user

  it('limits each tier, and warns once', async () => {
    const log = recordingLogger()
    const get = await serveApp((req, res, next) =>
      rateLimit({ ...tiers[req.query.tier], keyGenerator, logger: log })(req, res, next),
    )
    expect(await statusesOf(get, 3, '/?tier=free&user=a')).toEqual([200, 200, 429])
    expect(await statusesOf(get, 5, '/?tier=pro&user=b')).toEqual([200, 200, 200, 200, 429])
    expect(log.codes).toEqual(['WRN_ERL_CREATED_IN_REQUEST_HANDLER'])
  })

  it('limits after an await, with validation off and a store of its own', async () => {
    const get = await serveApp(async (req, res, next) => {
      await setImmediate()
      const limiter = rateLimit({ limit: 2, validate: false, store: new MemoryStore() })
      await setImmediate()
      limiter(req, res, next)
    })
    expect(await statusesOf(get, 3)).toEqual([200, 200, 429])
  })

  it('keeps call sites and windows apart', async () => {
    const get = await serveApp((req, res, next) => {
      const options = { limit: 1, logger, windowMs: req.query.window ?? 60_000 }
      const limiter = req.query.other ? rateLimit(options) : rateLimit(options)
      limiter(req, res, next)
    })
    for (const path of ['/', '/?other=1', '/?window=90000']) {
      expect(await statusesOf(get, 2, path)).toEqual([200, 429])
    }
  })

  it('limits requests that no server announced', () => {
    const seen: string[] = []
    const handler = () => seen.push('refused')
    const router = express.Router()
    router.use((req, res) => {
      const options = { limit: 1, legacyHeaders: false, validate: false, handler }
      rateLimit(options)(req, res, () => seen.push('allowed'))
    })
    for (let i = 0; i < 2; i++) router({ url: '/', ip: '203.0.113.7' }, {}, () => {})
    expect(seen).toEqual(['allowed', 'refused'])
  })

  it('shares nothing between those that one line made at start-up', async () => {
    const [first, second] = [1, 2].map(() => rateLimit({ limit: 1 }))
    const get = await serveApp((req, res, next) => (req.query.b ? second : first)(req, res, next))
    expect(await statusesOf(get, 2)).toEqual([200, 429])
    expect(await statusesOf(get, 2, '/?b=1')).toEqual([200, 429])
  })
})

it.each([
  ['a port', (n) => `203.0.113.7:5000${n}`],
  ['junk', (n) => `junk-${n}`],
])('gives no fresh count for %s in X-Forwarded-For', async (_, address) => {
  const get = await serveApp(rateLimit({ limit: 1, logger }))
  expect((await get('/', { 'x-forwarded-for': address(1) })).status).toBe(200)
  expect((await get('/', { 'x-forwarded-for': address(2) })).status).toBe(429)
})

it('reads numbers given as text', async () => {
  stopTime()
  const get = await serveApp(rateLimit({ limit: '1', windowMs: '90000' }))
  expect((await get()).status).toBe(200)
  expect((await get()).headers['retry-after']).toBe('90')
})

it('escapes an identifier', async () => {
  stopTime()
  const get = await serveApp(rateLimit({ standardHeaders: 'draft-8', identifier: 'a"\né' }))
  expect((await get()).headers.ratelimit).toBe('"a\\"%0A%C3%A9"; r=4; t=60')
})

it.each([
  [{ limit: Number.NaN }, 'limit: expected a number, got NaN'],
  [{ windowMs: 0 }, 'windowMs: expected a duration'],
  [{ store: {} }, 'store: expected a store with increment'],
  [{ skip: true }, 'skip: expected a function'],
  [{ logger: {} }, 'logger: expected an object with error() and warn()'],
])('refuses %j at start-up', (options, message) => {
  expect(() => rateLimit(options)).toThrow(message)
})

it.each([
  [{ limit: () => undefined }, 'limit: expected a number'],
  [{ store: { ...foreignStore(), increment: async () => ({}) } }, 'totalHits'],
  [{ skip: () => Promise.reject() }, 'undefined'],
])('fails a request rather than let it pass uncounted (%#)', async (options, message) => {
  const get = await serveApp(rateLimit(options))
  expect(await get()).toMatchObject({ status: 500, body: expect.stringContaining(message) })
})

it('is callable through require, and keeps no process alive', () => {
  const program = `
    const rateLimit = require('headgate/express-rate-limit')
    const names = ['default', 'rateLimit', 'MemoryStore', 'RedisStore', 'ipKeyGenerator']
    console.log(typeof rateLimit().resetKey, names.filter((it) => typeof rateLimit[it] !== 'function'))`
  const output = execFileSync(process.execPath, ['-e', program], { encoding: 'utf8' })
  expect(output).toBe('function []\n')
})

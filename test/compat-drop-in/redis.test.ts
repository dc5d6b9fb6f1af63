import * as original from 'express-rate-limit'
import { Redis } from 'ioredis'
import { RedisStore as OriginalStore } from 'rate-limit-redis'
import { createClient, createCluster } from 'redis'
import { afterAll, beforeAll, expect, it, onTestFinished, vi } from 'vitest'
import { RedisStore, rateLimit } from '../../src/compat/index.js'
import { type RedisServer, redisForTest, startCluster, startRedis } from '../support/redis.js'
import { recordingLogger, serveApp, statusesOf } from './rig.js'

const timeout = '30s'
let server: RedisServer
let io: Redis
let nodeRedis: ReturnType<typeof createClient>

beforeAll(async () => {
  server = await startRedis()
  io = new Redis(server.url)
  nodeRedis = await createClient({ url: server.url }).connect()
})

afterAll(async () => {
  io.disconnect()
  nodeRedis.destroy()
  await server.stop()
})

const SOURCES = {
  'ioredis commands': () => ({ sendCommand: (name, ...args) => io.call(name, ...args) }),
  'node-redis commands': () => ({ sendCommand: (...args) => nodeRedis.sendCommand(args) }),
  'an ioredis client': () => ({ client: io }),
  'a node-redis client': () => ({ client: nodeRedis }),
}

function storeOn(options) {
  const store = new RedisStore({ timeout, ...options })
  onTestFinished(() => store.engine.close())
  return store
}

async function story(limiter) {
  const get = await serveApp(limiter)
  const seen: unknown[] = []
  async function call() {
    const { status, headers } = await get()
    seen.push([status, headers['x-ratelimit-remaining'], headers['ratelimit-policy']])
  }
  for (let i = 0; i < 4; i++) await call()
  const { totalHits, resetTime } = await limiter.getKey('127.0.0.1')
  seen.push(totalHits, Math.ceil((resetTime - Date.now() - 1000) / 600_000))
  await limiter.resetKey('127.0.0.1')
  await call()
  return seen
}

it.each(Object.entries(SOURCES))(
  'counts like rate-limit-redis through %s',
  async (name, source) => {
    const options = { limit: 2, windowMs: 3_600_000, standardHeaders: true }
    const theirs = new OriginalStore({ ...SOURCES['ioredis commands'](), prefix: `old ${name}` })
    const expected = await story(original.rateLimit({ ...options, store: theirs }))
    const store = storeOn({ ...source(), prefix: `{${name}}:` })
    expect(await story(rateLimit({ ...options, store }))).toEqual(expected)
  },
)

it('shares a count by prefix, and keeps keys out of Redis', async () => {
  const keyGenerator = () => 'secret-api-key'
  const appOn = (prefix) => {
    const store = storeOn({ ...SOURCES['ioredis commands'](), prefix })
    return serveApp(rateLimit({ limit: 5, store, keyGenerator }))
  }
  const apps = [await appOn(undefined), await appOn('rl:')]
  const all = await Promise.all(Array.from({ length: 40 }, (_, i) => apps[i % 2]()))
  expect(all.filter((it) => it.status === 200)).toHaveLength(5)
  expect((await (await appOn('other:'))()).status).toBe(200)
  const keys = await io.keys('rl:*')
  expect(keys).toEqual([expect.not.stringContaining('secret')])
  expect(await io.pttl(keys[0])).toBeGreaterThan(0)
})

it('gives back a skipped request', async () => {
  const store = storeOn({ client: io, prefix: 'skip:' })
  const limiter = rateLimit({ limit: 2, skipSuccessfulRequests: true, store })
  const get = await serveApp(limiter)
  await get('/?status=401')
  await get()
  await expect.poll(() => limiter.getKey('127.0.0.1')).toMatchObject({ totalHits: 1 })
})

it('opens one connection for stores made during requests', async () => {
  const stores: RedisStore[] = []
  const get = await serveApp((req, res, next) => {
    stores.push(storeOn({ client: io, prefix: 'each:' }))
    rateLimit({ limit: 2, store: stores.at(-1) })(req, res, next)
  })
  expect(await statusesOf(get, 3)).toEqual([200, 200, 429])
  expect(new Set(stores.map((it) => it.engine)).size).toBe(1)
})

it('counts on a Cluster', async () => {
  const { nodes, stop } = await startCluster()
  const cluster = await createCluster({ rootNodes: [{ url: nodes[0].url }] }).connect()
  onTestFinished(async () => {
    cluster.destroy()
    await stop()
  })
  const store = storeOn({
    sendCommandCluster: ({ key, isReadOnly, command }) =>
      cluster.sendCommand(key, isReadOnly, command),
  })
  const hits = await Promise.all(Array.from({ length: 60 }, (_, i) => store.increment(`${i % 30}`)))
  expect(hits.map((it) => it.totalHits)).toEqual([...Array(30).fill(1), ...Array(30).fill(2)])
})

it.each([
  [false, 500],
  [true, 200],
])('answers a frozen Redis by passOnStoreError: %s', async (passOnStoreError, status) => {
  const warn = vi.spyOn(console, 'warn').mockImplementation(() => {})
  onTestFinished(() => warn.mockRestore())
  const frozen = await redisForTest()
  const client = new Redis(frozen.url, { lazyConnect: true })
  frozen.freeze()
  const store = storeOn({ client, timeout: 50 })
  const get = await serveApp(rateLimit({ store, passOnStoreError, logger: recordingLogger() }))
  expect((await get()).status).toBe(status)
})

it('needs a way to reach Redis', () => {
  expect(() => new RedisStore({})).toThrow(
    'expected one of sendCommand, sendCommandCluster, client',
  )
})

import { build } from 'esbuild'
import { expect, it, onTestFinished } from 'vitest'
import { createLimiter } from '../../../src/index.js'
import { upstashStore } from '../../../src/stores/redis/upstash.js'
import { describeStore } from '../conformance/index.js'
import { expectSameAsMemory } from './differential.js'
import { PATIENT, parallel, quota, shared, startUpstash, usedOnceBack } from './rig.js'

const rest = shared(startUpstash)
const storeWith = (options) =>
  upstashStore({ url: rest.url, token: rest.token, ...PATIENT, ...options })

function limiterWith(name, options) {
  const logged = []
  const store = storeWith({ logger: { warn: (it) => logged.push(it) }, ...options })
  onTestFinished(() => store.close())
  return { api: createLimiter({ name, limits: quota(50), store }), logged }
}

describeStore('upstashStore', (clock) => storeWith({ clock }))

it('decides as the memory store does', () =>
  expectSameAsMemory((clock) => storeWith({ clock }), { runs: 8 }))

it('makes one request for the first calls of a new store', async () => {
  await limiterWith('loads-the-script', {}).api.take('k')
  let requests = 0
  const counting = (...args) => [requests++, fetch(...args)][1]
  const { api } = limiterWith('one-request', { fetch: counting, prefix: 'unmarked:' })
  await parallel(20, (key) => api.take(key))
  expect(requests).toBe(1)
})

it('names a bad token as the cause of an outage', async () => {
  const { api, logged } = limiterWith('bad-token', { token: 'wrong' })
  expect((await api.take('k')).degraded).toBe(true)
  expect(logged).toEqual([expect.stringContaining('WRONGPASS')])
})

it('charges nothing that was sent to a frozen server', async () => {
  const { api } = limiterWith('frozen', { timeout: 400 })
  await usedOnceBack(api, 'k')
  rest.redis.freeze()
  const decision = await api.take('k')
  rest.redis.thaw()
  expect([decision.degraded, await usedOnceBack(api, 'k')]).toEqual([true, [0]])
})

it('refuses a redis:// URL without quoting it', () => {
  const create = () => storeWith({ url: 'rediss://default:hunter2@127.0.0.1:1' })
  expect(create).toThrow('url: expected the REST URL')
  expect(create).not.toThrow('hunter2')
})

it('bundles for a runtime without Node, and needs no package', async () => {
  const entryPoints = ['src/stores/redis/upstash.ts']
  const { metafile } = await build({
    entryPoints,
    bundle: true,
    platform: 'neutral',
    write: false,
    metafile: true,
  })
  expect(Object.keys(metafile.inputs).filter((it) => !it.startsWith('src/'))).toEqual([])
})

import { Cluster } from 'ioredis'
import Valkey from 'iovalkey'
import { createCluster } from 'redis'
import { describe, expect, it, onTestFinished } from 'vitest'
import { redisStore } from '../../../src/stores/redis/index.js'
import { startCluster } from '../../support/redis.js'
import { describeStore } from '../conformance/index.js'
import { passes, used } from '../conformance/rig.js'
import { expectSameAsMemory } from './differential.js'
import {
  allowedOf,
  eventually,
  hourly,
  inProcess,
  open,
  PATIENT,
  parallel,
  quota,
  shared,
} from './rig.js'

const cluster = shared(() => startCluster({ config: ['cluster-node-timeout 60000'] }))
const makeStore = (clock) => redisStore({ url: cluster.url, clock, ...PATIENT })
const seeds = () => cluster.nodes.map(({ port }) => ({ host: '127.0.0.1', port }))

const SOURCES = {
  'a URL': () => ({ url: cluster.url }),
  ioredis: () => ({ client: new Cluster(seeds(), { lazyConnect: true }) }),
  iovalkey: () => ({ client: new Valkey.Cluster(seeds(), { lazyConnect: true }) }),
  'node-redis': () => ({
    client: createCluster({ rootNodes: cluster.nodes.map(({ url }) => ({ url })) }),
  }),
}

describeStore('redisStore on a Cluster', makeStore)

it('decides as the memory store does', () =>
  expectSameAsMemory(makeStore, { runs: 15, isAtomic: false }))

it('spreads keys over the nodes, in batches', async () => {
  const { limiter, trips } = open({ url: cluster.url, prefix: 'spread:' })
  const api = limiter(quota(5))
  await parallel(600, (key) => api.take(key))
  expect(trips.length).toBeLessThan(25)
  for (const node of cluster.nodes) {
    expect((await node.command('KEYS', 'spread:*')).length).toBeGreaterThan(150)
  }
})

it('never over-admits a user or an organisation, and gives back what it took', async () => {
  const api = open({ url: cluster.url }).limiter([
    { ...quota(3), per: 'user' },
    { ...hourly(20), per: 'org' },
  ])
  const decisions = await parallel(200, (index) => api.take({ user: index % 10, org: 'acme' }))
  const counts = await parallel(10, (user) => used(api, { user, org: 'acme' }))
  expect(allowedOf(decisions)).toBeGreaterThan(0)
  expect(counts[0][1]).toBe(allowedOf(decisions))
  expect(counts[0][1]).toBeLessThanOrEqual(20)
  counts.forEach(([own], user) => {
    expect(own).toBe(allowedOf(decisions.filter((_, index) => index % 10 === user)))
    expect(own).toBeLessThanOrEqual(3)
  })
})

it('says what to write when a redis:// URL names a Cluster node', async () => {
  const { limiter, logged } = open({ url: cluster.nodes[0].url })
  await limiter('5/min').take('k')
  expect(logged).toEqual([expect.stringContaining('redis+cluster://')])
})

it('lets an idle process end', async () => {
  const output = await inProcess(`
    import { createCluster } from 'redis'
    const client = createCluster({ rootNodes: [{ url: '${cluster.nodes[0].url}' }] })
    for (const source of [{ url: '${cluster.url}' }, { client }]) {
      const store = redisStore({ ...source, timeout: '30s' })
      console.log((await createLimiter({ name: 'idle', limits: '5/min', store }).take('k')).remaining)
    }`)
  expect(output).toBe('4\n3')
})

/** Moves a slot to the next node as redis-cli would, and calls `between` at each stage. */
async function moveSlot(slot: number, between: () => Promise<unknown>) {
  const sizes = await Promise.all(
    cluster.nodes.map((it) => it.command('CLUSTER', 'COUNTKEYSINSLOT', slot)),
  )
  const index = sizes.findIndex((size) => size > 0)
  const [from, to, other] = [0, 1, 2].map((step) => cluster.nodes[(index + step) % 3])
  const [fromId, toId] = await Promise.all([from, to].map((it) => it.command('CLUSTER', 'MYID')))
  await to.command('CLUSTER', 'SETSLOT', slot, 'IMPORTING', fromId)
  await from.command('CLUSTER', 'SETSLOT', slot, 'MIGRATING', toId)
  for (;;) {
    await between()
    const keys = await from.command('CLUSTER', 'GETKEYSINSLOT', slot, 15)
    if (keys.length === 0) break
    await from.command('MIGRATE', '127.0.0.1', to.port, '', 0, 30_000, 'KEYS', ...keys)
  }
  for (const node of [to, from, other]) await node.command('CLUSTER', 'SETSLOT', slot, 'NODE', toId)
}

describe.each(
  Object.entries(SOURCES).map(([title, source], index) => [
    title,
    source,
    ['ov', '86', 'bo', 'ew'][index],
  ]),
)('with %s', (_, source, tag) => {
  it('keeps deciding exactly while a slot moves under load', async () => {
    for (const node of cluster.nodes) await node.command('FLUSHALL')
    const { limiter, events } = open(source())
    const api = limiter([quota(1e6), hourly(1e6)])
    await api.block('blocked', { for: '1h' })
    let rounds = 0
    const round = async () => {
      rounds += 1
      expect(allowedOf(await parallel(150, (key) => api.take(key)))).toBe(150)
    }
    await round()
    const slot = await cluster.nodes[0].command('CLUSTER', 'KEYSLOT', tag)
    let isMoving = true
    const load = (async () => {
      while (isMoving) await round()
    })()
    await moveSlot(slot, round).finally(() => (isMoving = false))
    await load
    expect(await parallel(150, (key) => used(api, key))).toEqual(Array(150).fill([rounds, rounds]))
    expect([await passes(api, 'blocked', 1), events]).toEqual([0, []])
  })

  it('degrades only the keys of a frozen node', async () => {
    const { limiter, events } = open({ ...source(), timeout: 500 })
    const api = limiter(quota(9))
    const degraded = async (verb) =>
      (await parallel(60, (key) => api[verb](key))).filter((it) => it.degraded).length
    await eventually(async () => expect(await degraded('peek')).toBe(0))
    cluster.nodes[1].freeze()
    onTestFinished(() => cluster.nodes[1].thaw())
    await eventually(async () =>
      expect(await degraded('peek')).toSatisfy((it) => it > 0 && it < 60),
    )
    cluster.nodes[1].thaw()
    await eventually(() => expect(events.at(-1)).toBe('recovered'))
  })
})

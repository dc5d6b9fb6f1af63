import { AsyncLocalStorage } from 'node:async_hooks'
import { setImmediate } from 'node:timers/promises'
import fc from 'fast-check'
import { expect, it, vi } from 'vitest'
import { createLimiter, memoryStore } from '../../src/index.js'
import { blankSlot, Shard } from '../../src/stores/memory/shard.js'
import { MAX_BANS } from '../../src/stores/store.js'
import { manualClock } from '../../src/testing/index.js'

function capped(maxKeys, limits = '5/min') {
  const clock = manualClock()
  const limiter = createLimiter({ name: 'api', limits, store: memoryStore({ clock, maxKeys }) })
  const overflows = []
  limiter.on('overflow', (event) => overflows.push(event))
  const takeEach = (prefix, count, cost = 1) =>
    Array.from({ length: count }, (_, i) => limiter.take(`${prefix}${i}`, { cost }))
  return { clock, limiter, overflows, takeEach }
}

async function collect() {
  await setImmediate()
  globalThis.gc()
}

it('evicts the least used keys and never an exhausted one, and says so', () => {
  const { limiter, overflows, takeEach } = capped(100)
  limiter.take('exhausted', { cost: 5 })
  limiter.take('busy', { cost: 4 })
  expect(takeEach('new', 1000).every((it) => it.allowed)).toBe(true)
  expect(limiter.take('exhausted').allowed).toBe(false)
  expect(limiter.peek('busy').remaining).toBe(1)
  expect(limiter.store.size).toBeLessThanOrEqual(100)
  expect(overflows).toEqual([{ table: 'counters', capacity: 100, action: 'evicted' }])
})

it('evicts equals from all over a shard, so that no stretch of it clogs', () => {
  const shard = new Shard()
  for (let i = 1; i <= 10_000; i++) {
    shard.write(shard.insert(Math.imul(i, 0x9e3779b1), i, 0), blankSlot(), 1, 3)
  }
  shard.evict(1000)
  const eighths = new Array(8).fill(0)
  shard.scan(0, ({ high }) => eighths[high >>> 29]++)
  for (const kept of eighths) expect(Math.abs(kept - 9000 / 8)).toBeLessThan(10)
})

it('evicts expired keys before live ones', () => {
  const { clock, limiter, overflows, takeEach } = capped(100)
  takeEach('old', 50, 4)
  clock.advance('59s')
  takeEach('live', 50)
  clock.advance('2s')
  takeEach('new', 50)
  for (let i = 0; i < 50; i++) expect(limiter.peek(`live${i}`).remaining).toBe(4)
  expect(overflows).toEqual([])
})

it('stays within its cap when making room drops a counter of the same decision', () => {
  const { clock, limiter } = capped(2, '1/s')
  const limitedTo = (limits) => createLimiter({ name: 'api', limits, store: limiter.store })
  limiter.take('k')
  limitedTo('9/hour').take('other')
  clock.advance('2s')
  limitedTo(['1/s', '9/hour']).take('k')
  expect(limiter.store.size).toBe(2)
})

it('makes new keys share one counter when every key is exhausted', () => {
  const { clock, overflows, takeEach } = capped(100)
  takeEach('spent', 100, 5)
  expect(takeEach('new', 50).filter((it) => it.allowed)).toHaveLength(5)
  expect(overflows).toEqual([{ table: 'counters', capacity: 100, action: 'shared' }])
  clock.advance('1m')
  expect(takeEach('new', 50).every((it) => it.allowed)).toBe(true)
})

it.each(['5/min', '50/min'])('keeps every count of %s through growth and splits', (limits) => {
  const { limiter, takeEach } = capped(1e6, [limits, '500/hour'])
  takeEach('k', 40_000, 2)
  for (let i = 0; i < 40_000; i += 3) limiter.reset(`k${i}`)
  const { limit } = limiter.peek('other')
  const wrong = takeEach('k', 40_000).filter((it, i) => it.remaining !== limit - (i % 3 ? 3 : 1))
  expect(wrong).toEqual([])
  expect(limiter.store.size).toBe(80_000)
})

it('stays within its cap, and right about spent keys, under any traffic', () => {
  const call = fc.record({ key: fc.nat(60), cost: fc.nat(5), wait: fc.nat(3000) })
  const property = fc.property(fc.array(call, { minLength: 200, maxLength: 300 }), (calls) => {
    const { clock, limiter } = capped(20, ['5/min', '50/hour'])
    limiter.take('spent', { cost: 5 })
    const spentUntil = clock.now() + 60_000
    for (const { key, cost, wait } of calls) {
      clock.advance(wait >> 3)
      limiter.take(key, { cost })
      expect(limiter.store.size).toBeLessThanOrEqual(20)
      if (clock.now() < spentUntil) expect(limiter.peek('spent').allowed).toBe(false)
    }
  })
  fc.assert(property, { numRuns: 30, endOnFailure: true })
})

it('keeps room for an operator when bans fill the table', () => {
  const { limiter, overflows } = capped(100)
  const ban = (subject) =>
    limiter.store.setMark({ scope: 'api', subject }, { kind: 'ban', forMs: 1000, label: '' })
  for (let i = 0; i < MAX_BANS; i++) ban(`k${i}`)
  expect(ban('one more')).toBe(false)
  expect(overflows).toMatchObject([{ table: 'marks' }])
  limiter.block('attacker', { for: '1h' })
  expect(limiter.take('attacker').reason).toBe('blocked')
  expect(limiter.take('k0').reason).toBe('banned')
})

it('keeps no async context alive, and starts no timer for a key', async () => {
  const context = new AsyncLocalStorage()
  const limiter = createLimiter({ name: 'api', limits: '5/min', store: memoryStore() })
  const timers = vi.spyOn(globalThis, 'setTimeout')
  const references = Array.from({ length: 1000 }, (_, i) => {
    const large = { payload: new Array(1000) }
    context.run(large, () => limiter.take(`k${i}`))
    return new WeakRef(large)
  })
  expect(timers).not.toHaveBeenCalled()
  timers.mockRestore()
  await collect()
  expect(references.filter((it) => it.deref())).toEqual([])
})

it('stops renewing a lease whose hold the program dropped', async () => {
  const { clock, limiter } = capped(100, { concurrent: 1, lease: '3s' })
  limiter.reserve('k')
  clock.advance('1s')
  await collect()
  clock.advance('3s')
  expect(limiter.peek('k').allowed).toBe(true)
})

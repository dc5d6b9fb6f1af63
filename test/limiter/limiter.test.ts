import { describe, expect, it, vi } from 'vitest'
import { createLimiter, memoryStore } from '../../src/index.js'
import { manualClock, testStore } from '../../src/testing/index.js'
import { passes, used } from '../stores/conformance/rig.js'

function make(options, clock = manualClock()) {
  return createLimiter({ name: 'api', store: memoryStore({ clock }), ...options })
}

function heard(limiter, name) {
  const events = []
  limiter.on(name, (event) => events.push(event))
  return events
}

it('shares counts between limiters built inside a handler', () => {
  const handler = () => createLimiter({ name: 'inside', limits: '2/min' }).take('k').allowed
  expect([handler(), handler(), handler()]).toEqual([true, true, false])
})

it('describes the limit that binds', () => {
  const limiter = make({ limits: ['2/s', '3/day'] })
  expect(limiter.take('k')).toMatchObject({ limitName: 'second', remaining: 1 })
  limiter.store.clock.advance(1000)
  limiter.take('k')
  expect(limiter.take('k')).toMatchObject({ limitName: 'day', remaining: 0 })
  expect(limiter.take('k')).toMatchObject({ limitName: 'day', retryAfterMs: 86_399_000 })
})

describe('plans', () => {
  const plans = { pro: '1000/hour', free: ['1/s', '100/hour'], staff: 'unlimited' }

  it('gives a missing or unknown plan the lowest, and reports it', () => {
    const limiter = make({ plans })
    const events = heard(limiter, 'unknownPlan')
    expect(limiter.usage('k', { plan: 'constructor' }).limits[1].limit).toBe(100)
    limiter.take('k')
    limiter.take('k', { plan: 'pro' })
    expect(events).toEqual([
      { limiter: 'api', plan: 'constructor', used: 'free' },
      { limiter: 'api', plan: undefined, used: 'free' },
    ])
    expect(make({ plans, defaultPlan: 'pro' }).take('k').limit).toBe(1000)
  })

  it('never refuses an unlimited plan', () => {
    const decision = make({ plans }).take('k', { plan: 'staff', cost: 1e12 })
    expect(decision).toMatchObject({ allowed: true, reason: 'unlimited', remaining: Infinity })
  })

  it('resizes a token bucket with its override', () => {
    const limiter = make({
      limits: { name: 'quota', algorithm: 'token-bucket', limit: 5, window: '1h' },
    })
    expect(limiter.take('k', { cost: 50, overrides: { quota: 80 } }).remaining).toBe(30)
  })
})

describe('calendars', () => {
  it.each([
    [{ calendar: 'week' }, undefined, '2027-01-03T23:59:59Z', '2027-01-04T00:00:00Z'],
    [{ calendar: 'month' }, undefined, '2027-12-31T12:00:00Z', '2028-01-01T00:00:00Z'],
    [{ calendar: 'month' }, 15, '2027-01-02T00:00:00Z', '2027-01-15T00:00:00Z'],
    [{ calendar: 'month' }, 31, '2027-02-01T00:00:00Z', '2027-02-28T00:00:00Z'],
    [{ calendar: 'month' }, 31, '2027-02-28T00:00:00Z', '2027-03-31T00:00:00Z'],
    [
      { calendar: 'month' },
      new Date('2020-05-09T08:00:00Z'),
      '2027-01-20T00:00:00Z',
      '2027-02-09T00:00:00Z',
    ],
    [
      { calendar: 'day', timeZone: 'Asia/Kathmandu' },
      undefined,
      '2027-01-01T00:00:00Z',
      '2027-01-01T18:15:00Z',
    ],
    // Havana's clocks skip that midnight.
    [
      { calendar: 'day', timeZone: 'America/Havana' },
      undefined,
      '2024-03-09T12:00:00Z',
      '2024-03-10T05:00:00Z',
    ],
  ])('%j with anchor %s at %s resets at %s', (spec, anchor, now, end) => {
    const limiter = make({ limits: { limit: 1, ...spec } }, manualClock(Date.parse(now)))
    expect(limiter.take('k', { anchor }).resetMs).toBe(Date.parse(end) - Date.parse(now))
  })

  it('keeps a count that is read without its anchor', () => {
    const limiter = make(
      { limits: { limit: 9, calendar: 'month' } },
      manualClock(Date.UTC(2027, 0, 20)),
    )
    limiter.take('k', { anchor: 15 })
    limiter.store.clock.set(Date.UTC(2027, 1, 3))
    expect(limiter.usage('k').limits[0].used).toBe(1)
  })
})

describe('shadow mode', () => {
  it('counts and reports, refuses and bans nobody, and keeps the counts', async () => {
    const options = { limits: '2/min', ban: { after: 1, for: '1h' }, store: memoryStore() }
    const shadow = make({ ...options, shadow: true })
    const refused = heard(shadow, 'refused')
    expect(await passes(shadow, 'k', 4)).toBe(4)
    expect(shadow.take('k')).toMatchObject({ wouldRefuse: true, reason: 'limit', retryAfterMs: 0 })
    expect(refused).toHaveLength(3)
    expect(options.store.listMarks()).toEqual([])
    expect(make(options).take('k')).toMatchObject({ allowed: false, reason: 'limit' })
  })

  it('grants the whole cost and delays nothing', () => {
    const limits = { algorithm: 'leaky-bucket', limit: 1, window: '1s', queue: 9 }
    const limiter = make({ limits, shadow: true })
    limiter.take('k')
    expect(limiter.reserve('k', { cost: 50, min: 1 })).toMatchObject({ granted: 50, delayMs: 0 })
  })
})

describe('events', () => {
  it('tells each take until the listener is removed, and no peek', () => {
    const limiter = make({ limits: '1/min' })
    const outcomes = []
    const stop = limiter.on('decision', ({ key, decision }) =>
      outcomes.push([key, decision.allowed]),
    )
    limiter.peek('k')
    limiter.take('k')
    limiter.take('k')
    stop()
    limiter.take('k')
    expect(outcomes).toEqual([
      ['k', true],
      ['k', false],
    ])
  })

  it('survives a listener that throws or rejects', async () => {
    const warn = vi.spyOn(console, 'warn').mockImplementation(() => {})
    const limiter = make({ limits: '1/min' })
    limiter.on('decision', () => JSON.parse('{'))
    limiter.on('decision', () => Promise.reject(new Error('later')))
    expect(limiter.take('k').allowed).toBe(true)
    await vi.waitFor(() => expect(warn).toHaveBeenCalledTimes(2))
    warn.mockRestore()
  })
})

describe('when the store fails', () => {
  function failing(options) {
    const store = testStore({ clock: manualClock() })
    store.fail()
    return make({ limits: '6/min', store, ...options })
  }

  it('enforces one local limit however often it fails, and charges none of it later', async () => {
    const limiter = failing({})
    expect(await limiter.take('k')).toMatchObject({ allowed: true, degraded: true })
    expect(await passes(limiter, 'k', 10)).toBe(5)
    limiter.store.recover()
    expect(await limiter.take('k')).toMatchObject({ degraded: false, remaining: 5 })
    limiter.store.fail()
    expect(await passes(limiter, 'k', 10)).toBe(0)
  })

  it('divides the local limit among instances', async () => {
    const limiter = failing({ instances: 3 })
    expect((await limiter.take('k', { cost: 5 })).retryAfterMs).toBe(1000)
    expect(await passes(limiter, 'k', 10)).toBe(2)
    expect(await passes(failing({ instances: 50 }), 'k', 10)).toBe(1)
  })

  it('allows or refuses everything when told to', async () => {
    expect(await passes(failing({ onStoreError: 'allow' }), 'k', 10)).toBe(10)
    const refusal = await failing({ onStoreError: 'fail' }).take('k')
    expect(refusal).toMatchObject({ allowed: false, reason: 'store', degraded: true })
    expect(await passes(failing({ onStoreError: 'fail', shadow: true }), 'k', 2)).toBe(2)
  })

  it('settles a hold where it was charged', async () => {
    const limiter = failing({})
    const local = await limiter.reserve('k', { cost: 4 })
    limiter.store.recover()
    const shared = await limiter.reserve('k', { cost: 4 })
    await local.cancel()
    limiter.store.fail()
    await shared.cancel()
    expect((await limiter.peek('k')).remaining).toBe(6)
    limiter.store.recover()
    expect(await used(limiter, 'k')).toEqual([4])
  })

  it('keeps out a caller who was blocked just before', async () => {
    const limiter = make({ limits: '6/min', store: testStore() })
    await limiter.block('k', { for: '1h' })
    await limiter.take('k')
    limiter.store.fail()
    expect(await limiter.take('k')).toMatchObject({ reason: 'blocked', degraded: true })
  })

  it('rejects what it cannot do locally', async () => {
    await expect(failing({}).usage('k')).rejects.toMatchObject({ name: 'StoreError' })
  })
})

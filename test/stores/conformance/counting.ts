import { expect, it } from 'vitest'
import { ALGORITHMS, passes, type Rig, START, sized, used } from './rig.js'

export function counting(rig: Rig) {
  it('passes one call every 60 s under 1/min', async () => {
    const limiter = rig.limiter('1/min')
    rig.clock.advance(12_345)
    for (let i = 0; i < 5; i++) {
      expect((await limiter.take('k')).allowed).toBe(true)
      rig.clock.advance(60_000)
    }
  })

  it.each(ALGORITHMS)('%s: a limit of 1 allows one call, with 0 remaining', async (algorithm) => {
    const limiter = rig.limiter({ algorithm, limit: 1, window: '1m' })
    expect(await limiter.take('k')).toMatchObject({ allowed: true, remaining: 0, retryAfterMs: 0 })
    expect(await limiter.take('k')).toMatchObject({ allowed: false, reason: 'limit' })
  })

  it.each(ALGORITHMS)('%s: 1 per 30 days still refuses on day 29', async (algorithm) => {
    const limiter = rig.limiter({ algorithm, limit: 1, window: '30d' })
    await limiter.take('k')
    rig.clock.advance(50)
    expect((await limiter.take('k')).allowed).toBe(false)
    rig.clock.advance('29d')
    expect((await limiter.take('k')).allowed).toBe(false)
  })

  it.each(ALGORITHMS)('%s: a refused cost charges nothing', async (algorithm) => {
    const limiter = rig.limiter(sized(algorithm, 10, '1m'))
    await limiter.take('k', { cost: 8 })
    expect(await limiter.take('k', { cost: 5 })).toMatchObject({ reason: 'limit', remaining: 2 })
    expect(await limiter.take('k', { cost: 1e6 })).toMatchObject({
      reason: 'cost',
      retryAfterMs: Infinity,
    })
    expect(await limiter.take('k', { cost: 2 })).toMatchObject({ allowed: true, remaining: 0 })
    expect((await limiter.take('k', { cost: 0 })).allowed).toBe(true)
  })

  it.each(ALGORITHMS)('%s: a limit of 0 refuses everything', async (algorithm) => {
    const limiter = rig.limiter({ algorithm, limit: 0, window: '1m' })
    expect(await limiter.take('k')).toMatchObject({ allowed: false, retryAfterMs: Infinity })
    expect((await limiter.take('k', { cost: 0 })).allowed).toBe(false)
  })

  it.each(ALGORITHMS)('%s: a clock set back neither drains nor refills', async (algorithm) => {
    const limiter = rig.limiter(sized(algorithm, 10, '1m'))
    rig.clock.advance(30_000)
    await limiter.take('k', { cost: 5 })
    rig.clock.set(rig.clock.now() - 3_600_000)
    expect((await limiter.peek('k')).remaining).toBe(5)
    expect(await passes(limiter, 'k', 10)).toBe(5)
    rig.clock.set(START + 30_000)
    expect((await limiter.take('k')).allowed).toBe(false)
  })

  it.each(ALGORITHMS)('%s: the retry time is exact at 10^12 a year', async (algorithm) => {
    const limiter = rig.limiter(sized(algorithm, 1e12 - 11, '365d'))
    await limiter.take('k', { cost: 1e12 - 11 })
    rig.clock.advance(1_234_567)
    const cost = 777_777_777_777
    const { retryAfterMs } = await limiter.take('k', { cost })
    rig.clock.advance(retryAfterMs - 1)
    expect(await limiter.take('k', { cost })).toMatchObject({ allowed: false, retryAfterMs: 1 })
    rig.clock.advance(1)
    expect((await limiter.take('k', { cost })).allowed).toBe(true)
  })

  it('weighs the previous window of a sliding counter', async () => {
    const limiter = rig.limiter('100/min')
    await limiter.take('k', { cost: 90 })
    rig.clock.advance(100_000)
    expect(await limiter.take('k', { cost: 70 })).toMatchObject({ allowed: true, remaining: 0 })
    expect((await limiter.take('k')).allowed).toBe(false)
  })

  it('gives a sliding counter the earliest retry, not the end of the window', async () => {
    const limiter = rig.limiter({ algorithm: 'sliding-window', limit: 10, window: '10s' })
    await limiter.take('k', { cost: 10 })
    rig.clock.advance(12_000)
    expect(await passes(limiter, 'k', 2)).toBe(2)
    expect((await limiter.take('k')).retryAfterMs).toBe(1000)
  })

  it('refills a token bucket steadily, and never past its size', async () => {
    const limiter = rig.limiter({ algorithm: 'token-bucket', limit: 10, window: '1s', burst: 100 })
    await limiter.take('k', { cost: 100 })
    rig.clock.advance(1000)
    expect(await passes(limiter, 'k', 15)).toBe(10)
    rig.clock.advance('1h')
    expect(await passes(limiter, 'k', 110)).toBe(100)
  })

  it('spaces a leaky bucket evenly until its queue is full', async () => {
    const limiter = rig.limiter({ algorithm: 'leaky-bucket', limit: 3, window: '1s', queue: 3 })
    const delays = []
    for (let i = 0; i < 4; i++) delays.push((await limiter.take('k')).delayMs)
    expect(delays).toEqual([0, 334, 667, 1000])
    expect(await limiter.take('k')).toMatchObject({ allowed: false, retryAfterMs: 334, delayMs: 0 })
  })

  it('keeps the rate of a leaky bucket that is faster than the clock', async () => {
    const limiter = rig.limiter({ algorithm: 'leaky-bucket', limit: 5000, window: '1s' })
    for (let ms = 0; ms < 3; ms++) {
      expect(await passes(limiter, 'k', 8)).toBe(5)
      rig.clock.advance(1)
    }
  })

  it.each([undefined, 'sliding-window'] as const)(
    'starves no overloaded caller (%s)',
    async (algorithm) => {
      const limiter = rig.limiter({ algorithm, limit: 10, window: '10s' })
      for (let window = 0; window < 6; window++) {
        let allowed = 0
        for (let call = 0; call < 15; call++) {
          rig.clock.set(START + window * 10_000 + Math.round((call * 10_000) / 15))
          allowed += await passes(limiter, 'k', 1)
        }
        expect([9, 10]).toContain(allowed)
      }
    },
  )

  it('charges an organisation only for what its user was allowed', async () => {
    const limiter = rig.limiter([
      { limit: 2, window: '1m', per: 'user' },
      { limit: 6, window: '1m', per: 'org' },
    ])
    expect(await passes(limiter, { user: 'ada', org: 'acme' }, 20)).toBe(2)
    expect((await limiter.usage({ org: 'acme' })).limits).toMatchObject([{ remaining: 4 }])
    for (const user of ['b', 'c']) await passes(limiter, { user, org: 'acme' }, 2)
    const late = { user: 'd', org: 'acme' }
    expect(await limiter.take(late)).toMatchObject({ allowed: false, limitName: 'org-minute' })
    expect(await used(limiter, late)).toEqual([0, 6])
  })

  it('admits exactly 5 of 20 calls made in one millisecond', async () => {
    const limiter = rig.limiter({ algorithm: 'sliding-log', limit: 5, window: '1s' })
    const decisions = await Promise.all(Array.from({ length: 20 }, () => limiter.take('k')))
    expect(decisions.filter((it) => it.allowed)).toHaveLength(5)
  })

  it('opens a fixed window exactly on its boundary', async () => {
    const limiter = rig.limiter({ algorithm: 'fixed-window', limit: 1, window: '1s' })
    for (const ms of [0, 1000, 2000]) {
      rig.clock.set(START + ms)
      expect(await passes(limiter, 'k', 2)).toBe(1)
    }
  })

  it('resets a daily quota at local midnight', async () => {
    const limiter = rig.limiter({ limit: 1, calendar: 'day', timeZone: 'Asia/Tokyo' })
    rig.clock.set(Date.parse('2027-03-01T14:59:00Z'))
    await limiter.take('k')
    expect((await limiter.take('k')).retryAfterMs).toBe(60_000)
    rig.clock.advance(60_000)
    expect((await limiter.take('k')).allowed).toBe(true)
  })

  it.each([
    ['2027-03-27T23:00:00Z', 23],
    ['2027-10-30T22:00:00Z', 25],
  ])('the Paris day from %s lasts %i hours', async (midnight, hours) => {
    const limiter = rig.limiter({ limit: 1, calendar: 'day', timeZone: 'Europe/Paris' })
    rig.clock.set(Date.parse(midnight))
    expect((await limiter.take('k')).resetMs).toBe(hours * 3_600_000)
  })

  it('keeps keys apart that differ only at the end, or only in form', async () => {
    const limiter = rig.limiter('1/min')
    const long = 'x'.repeat(10_239)
    const keys = [`${long}a`, `${long}b`, '{}', 'a}b', '{x}', 'é', 'e\u0301', '\ud800', '\ud801']
    const parts = [{ a: 'b:c' }, { 'a:b': 'c' }, { a: 'b', c: 'd' }, '\u00001:a3:b:c']
    for (const key of [...keys, ...parts]) expect(await passes(limiter, key, 2)).toBe(1)
  })

  it('keeps the count when a number, a plan or a position changes', async () => {
    await passes(rig.limiter(['100/min', '500/hour']), 'k', 3)
    const plans = { free: ['600/hour', '4/min'], pro: '1000/min' }
    const changed = rig.limiter(undefined, { plans })
    expect(await passes(changed, 'k', 3, { plan: 'free' })).toBe(1)
    expect((await changed.take('k', { plan: 'pro' })).remaining).toBe(995)
    const overrides = { minute: 6 }
    expect(await passes(changed, 'k', 3, { plan: 'free', overrides })).toBe(1)
  })

  it('shares nothing between limiters', async () => {
    await rig.limiter('1/min').take('k')
    expect((await rig.limiter('1/min', { name: `${rig.name}b` }).take('k')).allowed).toBe(true)
  })

  it('resets the counts of a key, and none that it shares', async () => {
    const limiter = rig.limiter([
      '5/min',
      { limit: 50, window: '1m', per: 'user' },
      { limit: 50, window: '1m', per: 'org' },
      { limit: 50, window: '1m', per: 'global' },
    ])
    const key = { org: 'acme', user: 'ada' }
    await passes(limiter, key, 9)
    await limiter.reset(key)
    expect(await used(limiter, key)).toEqual([0, 0, 5, 5])
    expect((await limiter.take(key)).allowed).toBe(true)
  })
}

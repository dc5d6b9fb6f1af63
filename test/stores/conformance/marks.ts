import { expect, it } from 'vitest'
import { passes, type Rig, used } from './rig.js'

export function marks(rig: Rig) {
  const ownMarks = async () => (await rig.store.listMarks()).filter((it) => it.scope === rig.name)

  it('blocks a key for a time, charging nothing', async () => {
    const limiter = rig.limiter('5/min')
    await limiter.block('k', { for: '1h' })
    rig.clock.advance('59m')
    expect(await limiter.take('k')).toMatchObject({ reason: 'blocked', retryAfterMs: 60_000 })
    expect((await limiter.take('other')).allowed).toBe(true)
    expect(await used(limiter, 'k')).toEqual([0])
    rig.clock.advance('1m')
    expect((await limiter.take('k')).allowed).toBe(true)
    expect(await ownMarks()).toEqual([])
  })

  it('lifts a block on unblock, and not on reset', async () => {
    const limiter = rig.limiter('5/min')
    await limiter.block('k', { for: '1h' })
    await limiter.reset('k')
    expect((await limiter.take('k')).allowed).toBe(false)
    expect(await limiter.unblock('k')).toBe(true)
    expect(await limiter.unblock('k')).toBe(false)
    expect((await limiter.take('k')).allowed).toBe(true)
  })

  it('blocks every key of a blocked organisation', async () => {
    const limiter = rig.limiter({ limit: 5, window: '1m', per: 'user' })
    await limiter.block({ org: 'acme' }, { for: '1h' })
    expect((await limiter.take({ user: 'ada', org: 'acme' })).reason).toBe('blocked')
    expect((await limiter.take({ user: 'acme', org: 'else' })).reason).toBe('ok')
  })

  it('lets an exempt key through uncounted, even one just refused', async () => {
    const limiter = rig.limiter('1/hour')
    await passes(limiter, 'k', 2)
    await limiter.exempt('k', { for: '1m' })
    expect(await passes(limiter, 'k', 3)).toBe(3)
    expect(await used(limiter, 'k')).toEqual([1])
    rig.clock.advance('1m')
    expect((await limiter.take('k')).allowed).toBe(false)
  })

  it('lists marks without their secrets, and clears one by id', async () => {
    const limiter = rig.limiter('5/min')
    await limiter.block({ apiKey: 'sk-secret', ip: '203.0.113.7' }, { for: '1h' })
    const [mark] = await ownMarks()
    expect(mark).toMatchObject({ kind: 'block', remainingMs: 3_600_000 })
    expect(mark.label).toMatch(/^apiKey:#\w+ ip:203\.0\.113\.7$/)
    expect(await rig.store.clearMark(mark.id, ['ban'])).toBe(false)
    expect(await rig.store.clearMark(mark.id, ['block'])).toBe(true)
    expect(await ownMarks()).toEqual([])
  })

  it('doubles a ban up to max, and calls during one do not extend it', async () => {
    const limiter = rig.limiter('1/s', { ban: { after: 3, for: '1m', max: '3m' } })
    const bans = []
    limiter.on('ban', ({ forMs }) => bans.push(forMs))
    for (const minutes of [1, 2, 3, 3, 3]) {
      expect(await passes(limiter, 'k', 3)).toBe(1)
      expect((await limiter.take('k')).retryAfterMs).toBe(minutes * 60_000)
      rig.clock.advance(minutes * 60_000 - 1)
      await passes(limiter, 'k', 5)
      expect(await limiter.take('k')).toMatchObject({ reason: 'banned', retryAfterMs: 1 })
      rig.clock.advance(1)
    }
    expect(bans).toEqual([60_000, 120_000, 180_000, 180_000, 180_000])
  })

  it('bans once for a parallel flood, and reset lifts it', async () => {
    const limiter = rig.limiter('1/min', { ban: { after: 3, for: '1h' } })
    await Promise.all(Array.from({ length: 50 }, () => limiter.take('k')))
    expect(await ownMarks()).toMatchObject([{ kind: 'ban', remainingMs: 3_600_000 }])
    await limiter.reset('k')
    expect((await limiter.take('k')).allowed).toBe(true)
  })

  it('does not ban for refusals spread wider than the window', async () => {
    const limiter = rig.limiter('1/s', { ban: { after: 3, for: '1h' } })
    for (let second = 0; second < 5; second++) {
      expect(await passes(limiter, 'k', 3)).toBe(1)
      rig.clock.advance(1000)
    }
  })

  it('does not ban a caller for a global limit that others spent', async () => {
    const limits = { limit: 1, window: '1m', per: 'global' }
    const limiter = rig.limiter(limits, { ban: { after: 2, for: '1h' } })
    await limiter.take('other')
    await passes(limiter, 'k', 5)
    expect(await ownMarks()).toEqual([])
  })
}

import { describe, expect, it, vi } from 'vitest'
import { testStore } from '../../src/testing/index.js'
import { ACCOUNT, captcha, rig, tally } from './rig.js'

describe('while the store is down', () => {
  function down(options) {
    const made = rig(options, (clock) => testStore({ clock }))
    made.store.fail()
    return made
  }

  it('asks for the CAPTCHA, which still works once', async () => {
    const sendResetLink = vi.fn()
    const { attempt } = down({ captcha, sendResetLink })
    expect(await attempt()).toMatchObject({ outcome: 'challenge', reason: 'store' })
    const bought = await attempt({ proof: 'good' })
    expect(bought.outcome).toBe('allow')
    await bought.succeeded()
    expect((await attempt({ proof: 'good' })).outcome).toBe('challenge')
    expect(sendResetLink).not.toHaveBeenCalled()
  })

  it('counts locally without one, and success still clears', async () => {
    const { attempt, guess } = down({})
    await guess(4)
    await (await attempt()).succeeded()
    expect(tally(await guess(6))).toEqual({ allow: 5, block: 1 })
  })

  it('blocks if told to fail, and does not pretend to reset', async () => {
    const { attempt, guard } = down({ onStoreError: 'fail' })
    expect(await attempt()).toMatchObject({ outcome: 'block', reason: 'store' })
    await expect(guard.reset({ account: ACCOUNT })).rejects.toThrow('did not record the reset')
  })
})

it('takes other limits and another normal form', async () => {
  const limits = { pair: { limit: 1, window: '1h' }, address: false, account: false }
  const { guess } = rig({ limits, normalize: (it) => it })
  expect(await guess(3, (n) => ({ account: 'aAa'[n] }))).toEqual(['allow', 'allow', 'block'])
})

it.each([
  [{ limit: '5/15m' }, 'limit: unknown option'],
  [{ limits: { ip: '5/15m' } }, 'limits.ip: unknown option'],
  [{ limits: { pair: false } }, 'limits.pair: expected an object'],
  [{ limits: { account: 'often' } }, 'limits.account: expected a limit such as'],
  [{ limits: { site: '100/min' } }, 'limits.site: needs a captcha'],
  [{ captcha: { provider: 'nope' } }, 'captcha.provider: expected one of turnstile'],
  [{ captcha: { provider: 'turnstile', siteKey: 'k' } }, 'captcha.secret: expected some text'],
  [{ captcha: { provider: 'altcha' }, store: testStore() }, 'captcha.secret: a shared store'],
  [{ sendResetLink: 'mailto:x' }, 'sendResetLink: expected an http or https URL'],
])('refuses bad options at start-up (%#)', (options, message) => {
  expect(() => rig(options)).toThrow(message)
})

it.each([
  [{ ip: undefined }, 'ip: expected some text'],
  [{ account: undefined }, 'account: expected text or a number'],
  [{ account: { $ne: '' } }, 'account: expected text or a number'],
])('rejects an attempt with %j', async (input, message) => {
  await expect(rig().attempt(input)).rejects.toThrow(message)
})

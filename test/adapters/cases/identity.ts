import { expect, it } from 'vitest'
import { headerOf } from '../frameworks.js'
import { as, identify, type Start } from '../rig.js'

const byUser = { name: 'api', by: 'user', limits: '1/min', identify }
const plans = { plans: { free: '1/min', pro: '3/min' }, defaultPlan: 'free' }

export function identityCases(start: Start) {
  it('lets 50 signed-in people behind one address each have their own count', async () => {
    const app = await start(byUser)
    const people = Array.from({ length: 50 }, (_, n) => as(`person${n}`))
    expect(await app.statuses({}, {})).toEqual([200, 429])
    expect(await app.statuses(...people)).toEqual(people.map(() => 200))
    expect(await app.statuses(people[7])).toEqual([429])
  })

  it('counts a forged token by address', async () => {
    const app = await start(byUser)
    const forged = [1, 2, 3].map((n) => ({ 'x-token': `forged-${n}` }))
    expect(await app.statuses(...forged)).toEqual([200, 429, 429])
  })

  it.each([
    ['at once', identify, false],
    ['later', async (request) => identify(request), true],
  ])('takes the plan from an identify that answers %s', async (_, identify, isShared) => {
    const app = await start({ name: 'api', by: 'user', ...plans, identify }, { isShared })
    const [ann, bob] = [as('ann-pro'), as('bob')]
    expect(await app.statuses(ann, ann, ann, ann)).toEqual([200, 200, 200, 429])
    expect(await app.statuses(bob, bob)).toEqual([200, 429])
  })

  it.each([
    ['throws', () => JSON.parse('{')],
    ['rejects', () => Promise.reject(new Error('no database'))],
    ['rejects with nothing', () => Promise.reject()],
    ['rejects with "route"', () => Promise.reject('route')],
  ])('takes the error path if identify %s', async (_, identify) => {
    const app = await start({ ...byUser, identify })
    expect(await app.statuses('/')).toEqual([500])
    expect(app.calls).toEqual([])
  })

  it.each(['bearer', 'header:Authorization'])('counts spellings of a token by %s', async (by) => {
    const app = await start({ name: 'api', by, unverified: true, limits: '2/min' })
    const tokens = ['Bearer k1', 'bearer k1', 'Bearer  k1', 'Bearer k2']
    const seen = await app.statuses(...tokens.map((authorization) => ({ authorization })))
    expect(seen).toEqual([200, 200, 429, 200])
  })

  it('holds random keys under the ceiling of their address', async () => {
    const rule = { by: 'header:x-api-key', unverified: true, ceiling: '3/min' }
    const app = await start({ name: 'api', limits: '1/min', ...rule })
    const keys = [1, 2, 3, 4].map((n) => ({ 'x-api-key': `random-${n}` }))
    expect(await app.statuses(...keys)).toEqual([200, 200, 200, 429])
    expect((await app.get('/', keys[3], { localAddress: '127.0.0.2' })).status).toBe(200)
  })

  it("gives an unverified identity neither a plan nor a verified caller's counter", async () => {
    const claimed = (request) => ({
      user: headerOf(request, 'x-user'),
      plan: 'pro',
      unverified: true,
    })
    const either = (request) => identify(request) ?? claimed(request)
    const app = await start({ name: 'api', by: 'user', ...plans, identify: either })
    const impostor = { 'x-user': 'ann' }
    expect(await app.statuses(impostor, impostor, as('ann'))).toEqual([200, 429, 200])
  })

  it('keeps credentials out of marks, warnings and refusals', async () => {
    const rule = { by: 'bearer', unverified: true, ban: { after: 1, for: '1h' } }
    const app = await start({ name: 'api', limits: '1/min', ...rule })
    const secret = { authorization: 'Bearer hunter2' }
    await app.statuses(secret, secret, secret)
    const marks = await app.store.listMarks()
    expect(marks).toHaveLength(1)
    expect(JSON.stringify([marks, app.warnings, await app.get('/', secret)])).not.toMatch('hunter2')
  })
}

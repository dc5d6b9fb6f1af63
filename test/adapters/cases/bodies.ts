import { expect, it, vi } from 'vitest'
import type { Start } from '../rig.js'

export function bodyCases(start: Start) {
  /** Posts `body` through a policy that first reads up to 1,000 bytes of it, as a login rule does. */
  async function post(body: string, headers = {}) {
    const handle = async (call) => ({ body: `got ${await call.text()}` })
    const app = await start({ name: 'api', limits: '5/min' }, { handle })
    const { policy } = app.guard
    const admit = policy.admit.bind(policy)
    let seen: unknown
    vi.spyOn(policy, 'admit').mockImplementation(async (request) => {
      const read = await request.body(1000)
      seen = read.bytes ? Buffer.from(read.bytes).toString() : (read.parsed ?? read)
      return admit(request)
    })
    const sent = { method: 'POST', body }
    const response = await app.get('/', { 'content-type': 'text/plain', ...headers }, sent)
    return { seen, handled: response.body }
  }

  it.each([
    ['a body', 'ann', {}],
    ['a chunked body', 'a'.repeat(1000), { 'transfer-encoding': 'chunked' }],
    ['an empty body', '', {}],
    ['an empty chunked body', '', { 'transfer-encoding': 'chunked' }],
  ])('reads %s and leaves it for the handler', async (_, body, headers) => {
    expect(await post(body, headers)).toEqual({ seen: body, handled: `got ${body}` })
  })

  it('stops reading a large body, and leaves all of it for the handler', async () => {
    const body = 'abc'.repeat(100_000)
    const { seen, handled } = await post(body)
    expect(handled === `got ${body}`).toBe(true)
    // A framework may have parsed it before the guard runs.
    expect([{ isTooLarge: true }, body]).toContainEqual(seen)
  })
}

import { expect, it } from 'vitest'
import { Policy } from '../../src/http/index.js'
import { manualClock, testStore } from '../../src/testing/index.js'

it("reports a window's own end, however long the store's answer took to arrive", async () => {
  const midnight = Date.UTC(2027, 0, 2)
  const clock = manualClock(midnight - 60_000)
  const limits = { limit: 1, calendar: 'day' } as const
  const policy = new Policy({ name: 'api', limits, store: testStore({ clock }) })
  policy.limiter('api').on('decision', () => clock.advance(3))
  const request = { peer: '192.0.2.1', target: '/', method: 'GET', header: () => undefined }
  const check = () => policy.check({ ...request, native: {}, carrier: {} })

  expect((await check()).headers['X-RateLimit-Reset']).toBe(`${midnight / 1000}`)
  expect((await check()).reply.headers['X-RateLimit-Reset']).toBe(`${midnight / 1000}`)
})

import { expect, it } from 'vitest'
import type { Start } from '../rig.js'

export function routeCases(start: Start) {
  it('counts every spelling of a path together', async () => {
    const app = await start({ name: 'login', match: '/login', limits: '1/min' })
    const spellings = ['/LOGIN', '/login/', '//login', '/login?a=1', '/%6cogin']
    expect(await app.statuses('/login', '/other')).toEqual([200, 200])
    expect(await app.statuses(...spellings)).toEqual(spellings.map(() => 429))
  })

  it('never exempts a path that climbs out of an exempt one', async () => {
    const app = await start({
      rules: [
        { name: 'health', match: '/health/*', exempt: true },
        { name: 'all', limits: '1/min' },
      ],
    })
    const seen = await app.statuses('/login', '/health', '/health', '/health/../login')
    expect(seen).toEqual([200, 200, 200, 429])
  })

  it('counts all values of a parameter together, and HEAD with GET', async () => {
    const app = await start({ name: 'items', match: 'GET /items/:id', limits: '2/min' })
    expect(await app.statuses('/items/1', '/items/2', '/items/3')).toEqual([200, 200, 429])
    expect((await app.get('/items/4', {}, { method: 'HEAD' })).status).toBe(429)
    expect((await app.get('/items/4', {}, { method: 'DELETE' })).status).toBe(200)
  })

  it('counts preflights apart from requests', async () => {
    const app = await start({ name: 'api', limits: '1/min', ceiling: '2/min' })
    const asking = { origin: 'https://app.example', 'access-control-request-method': 'PUT' }
    const preflight = async () => (await app.get('/', asking, { method: 'OPTIONS' })).status
    expect([await preflight(), await preflight(), await preflight()]).toEqual([200, 200, 429])
    expect(await app.statuses('/', '/')).toEqual([200, 429])
  })

  it('charges all matching rules or none', async () => {
    const app = await start({
      rules: [
        { name: 'all', limits: '10/min' },
        { name: 'search', match: '/search', limits: '5/min', cost: 3 },
      ],
    })
    expect(await app.statuses('/search', '/search')).toEqual([200, 429])
    expect(app.guard.limiter('all').usage('127.0.0.1').limits[0].used).toBe(1)
  })
}

import { Readable } from 'node:stream'
import { gzipSync } from 'node:zlib'
import { expect, it } from 'vitest'
import { as, from, identify, type Start } from '../rig.js'

const api = { name: 'api', limits: '1/hour', onLimit: 'stale', trustProxy: 'loopback' }
const forAll = { ...api, limits: { limit: 1, window: '1h', per: 'global' } }
const answering = (headers, body = 'data') => ({ handle: () => ({ headers, body }) })

export function staleCases(start: Start) {
  it('answers a refused GET with the last good response and its age', async () => {
    let count = 0
    const headers = { 'content-type': 'text/csv; charset=utf-8', etag: '"v"' }
    const handle = () => ({ headers, body: `é ${++count}` })
    const app = await start({ ...api, limits: '2/hour' }, { handle })
    await app.statuses('/list', '/list')
    app.clock.advance('90s')
    expect(await app.get('/list')).toMatchObject({
      status: 200,
      body: 'é 2',
      headers: { ...headers, age: '90', 'x-ratelimit-remaining': '0', 'retry-after': '3510' },
    })
    expect(await app.statuses('/list?page=2', '/other')).toEqual([429, 429])
    expect((await app.get('/list', {}, { method: 'DELETE' })).status).toBe(429)
    expect(count).toBe(2)
  })

  it('replays a streamed, compressed body byte for byte', async () => {
    const zipped = gzipSync('hello '.repeat(1000))
    const body = Readable.from([zipped.subarray(0, 10), zipped.subarray(10)])
    const app = await start(api, answering({ 'content-encoding': 'gzip' }, body))
    await (await fetch(app.url)).text()
    const stale = await fetch(app.url)
    expect([stale.headers.get('age'), await stale.text()]).toEqual(['0', 'hello '.repeat(1000)])
  })

  it.each([
    ['address', from('192.0.2.1'), from('192.0.2.2')],
    ['cookie', { cookie: 'id=ann' }, { cookie: 'id=bob' }],
    ['header of any name', { 'x-tenant-secret': 'ann' }, {}],
    ['identity', as('ann'), as('bob')],
  ])('gives an unmarked response only to the same %s', async (_, owner, other) => {
    const app = await start({ ...forAll, identify })
    expect(await app.statuses(owner, other, owner)).toEqual([200, 429, 200])
  })

  it('shares a public response, by the headers that it varies on', async () => {
    const headers = { 'cache-control': 'public, max-age=5', vary: 'Accept-Language' }
    const app = await start(forAll, answering(headers))
    const caller = (address, language) => ({ ...from(address), 'accept-language': language })
    await app.get('/', caller('192.0.2.1', 'fr'))
    app.clock.advance('1m')
    const others = [caller('192.0.2.2', 'fr'), caller('192.0.2.2', 'de')]
    expect(await app.statuses(...others, { ...others[0], host: 'other.example' })).toEqual([
      200, 429, 429,
    ])
  })

  it.each([{ 'cache-control': 'Private' }, { 'cache-control': 'public', 'set-cookie': 'id=1' }])(
    'never keeps a response with %o',
    async (headers) => {
      const app = await start(api, answering(headers))
      expect(await app.statuses('/', '/')).toEqual([200, 429])
    },
  )

  it('gives nothing to a blocked caller', async () => {
    const app = await start(api)
    expect(await app.statuses('/', '/')).toEqual([200, 200])
    app.guard.limiter('api').block('127.0.0.1', { for: '1h' })
    expect(await app.statuses('/')).toEqual([429])
  })
}

import { parseDictionary, parseItem, parseList } from 'structured-headers'
import { expect, it } from 'vitest'
import { headerOf } from '../frameworks.js'
import { limitHeaders, START_SECONDS, type Start } from '../rig.js'

const api = { name: 'api', limits: '2/min' }
const spent = { name: 'api', limits: '1/min' }
const parameters = (values) => new Map(Object.entries(values))

export function responseCases(start: Start) {
  async function refusal(policy, headers = {}) {
    const app = await start({ ...spent, ...policy })
    await app.get()
    return app.get('/', headers)
  }

  it.each([false, true])(
    'tells the caller and the handler (shared store: %s)',
    async (isShared) => {
      const handle = () => ({ status: 201, headers: { 'x-own': 'kept' }, body: 'made' })
      const app = await start(api, { isShared, handle })
      const response = await app.get()
      expect(response).toMatchObject({ status: 201, body: 'made', headers: { 'x-own': 'kept' } })
      expect(limitHeaders(response)).toEqual({
        'x-ratelimit-limit': '2',
        'x-ratelimit-remaining': '1',
        'x-ratelimit-reset': `${START_SECONDS + 60}`,
      })
      expect(app.calls[0].decision).toMatchObject({ allowed: true, limiter: 'api', remaining: 1 })
    },
  )

  it('refuses with the retry time, rounded up', async () => {
    const app = await start(spent)
    await app.get()
    app.clock.advance(500)
    const response = await app.get()
    expect(response).toMatchObject({
      status: 429,
      body: '{"error":"Rate limit exceeded","retryAfter":60,"limit":1}',
      headers: { 'cache-control': 'no-store', 'content-type': 'application/json; charset=utf-8' },
    })
    expect(limitHeaders(response)).toEqual({
      'retry-after': '60',
      'x-ratelimit-limit': '1',
      'x-ratelimit-remaining': '0',
      'x-ratelimit-reset': `${START_SECONDS + 60}`,
      'x-ratelimit-resource': 'api',
    })
    expect(app.calls).toHaveLength(1)
    app.clock.advance(59_500)
    expect(await app.statuses('/')).toEqual([200])
  })

  it('gives no retry time for a cost that can never fit', async () => {
    const response = await refusal({ cost: 2 })
    expect(response).toMatchObject({
      status: 429,
      body: '{"error":"Rate limit exceeded","limit":1}',
    })
    expect(Object.keys(response.headers).filter((it) => /retry|reset/.test(it))).toEqual([])
  })

  it("writes GitHub's headers together with the IETF draft's", async () => {
    const app = await start({ ...api, headers: ['github', 'ietf'] })
    const { headers } = await app.get()
    expect(headers).toMatchObject({ 'x-ratelimit-used': '1', 'x-ratelimit-resource': 'api' })
    expect(parseList(headers['ratelimit-policy'])).toEqual([['api', parameters({ q: 2, w: 60 })]])
    expect(parseList(headers.ratelimit)).toEqual([['api', parameters({ r: 1, t: 60 })]])
  })

  it('writes drafts 6 and 7', async () => {
    const { headers } = await refusal({ headers: ['draft-6', 'draft-7'] })
    const state = [...parseDictionary(headers.ratelimit)].map(([name, [value]]) => [name, value])
    expect(Object.fromEntries(state)).toEqual({ limit: 1, remaining: 0, reset: 60 })
    for (const [name, value] of state)
      expect(parseItem(headers[`ratelimit-${name}`])[0]).toBe(value)
    expect(parseList(headers['ratelimit-policy'])).toEqual([[1, parameters({ w: 60 })]])
  })

  it('leaves only Retry-After when headers are off', async () => {
    expect(limitHeaders(await refusal({ headers: false }))).toEqual({ 'retry-after': '60' })
  })

  it('uses a custom status and message', async () => {
    const response = await refusal({ status: 403, message: { code: 'slow_down' } })
    expect(response).toMatchObject({ status: 403, body: '{"code":"slow_down"}' })
  })

  it('uses a custom handler', async () => {
    const handler = async (request, { retryAfterMs }) => ({
      status: 420,
      headers: { 'retry-after': '99' },
      body: `${headerOf(request, 'x-name')}, wait ${retryAfterMs} ms ☕`,
    })
    expect(await refusal({ handler }, { 'x-name': 'Ann' })).toMatchObject({
      status: 420,
      body: 'Ann, wait 60000 ms ☕',
      headers: { 'retry-after': '99', 'content-type': 'text/plain; charset=utf-8' },
    })
  })

  it('takes the error path if a custom handler throws', async () => {
    expect((await refusal({ handler: () => JSON.parse('{') })).status).toBe(500)
  })

  it('describes a problem', async () => {
    const { headers, body } = await refusal({ problem: true })
    expect(headers['content-type']).toMatch(/^application\/problem\+json/)
    expect(JSON.parse(body)).toMatchObject({
      type: 'https://iana.org/assignments/http-problem-types#quota-exceeded',
      status: 429,
      'violated-policies': ['api'],
    })
  })

  it('lets another origin read a refusal', async () => {
    const { headers } = await refusal({}, { origin: 'https://app.example' })
    expect(headers['access-control-allow-origin']).toBe('*')
    expect(headers['access-control-expose-headers']).toMatch(/Retry-After/i)
  })

  it('keeps its headers when the handler fails', async () => {
    const app = await start(api, { handle: () => ({ status: 500 }) })
    expect((await app.get()).headers['x-ratelimit-remaining']).toBe('1')
  })

  it('counts in shadow mode, but refuses nothing and sends no headers', async () => {
    const app = await start({ ...spent, shadow: true })
    expect(await app.statuses('/', '/')).toEqual([200, 200])
    expect(limitHeaders(await app.get())).toEqual({})
    expect(app.calls.map((it) => it.decision?.wouldRefuse)).toEqual([false, true, true])
  })

  it('answers 503 while a store that must not fail is down', async () => {
    const app = await start({ ...api, onStoreError: 'fail' }, { isShared: true })
    app.store.fail()
    expect(await app.get()).toMatchObject({ status: 503, headers: { 'retry-after': '1' } })
    expect(app.calls).toEqual([])
    app.store.recover()
    expect(await app.statuses('/')).toEqual([200])
  })

  it('limits locally by default while the store is down', async () => {
    const app = await start(api, { isShared: true })
    app.store.fail()
    expect(await app.statuses('/', '/', '/')).toEqual([200, 200, 429])
    expect(app.calls[0].decision?.degraded).toBe(true)
  })
}

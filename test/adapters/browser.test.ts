import { expect, it } from 'vitest'
import { protect } from '../../src/adapters/node.js'
import { memoryStore } from '../../src/index.js'
import { manualClock } from '../../src/testing/index.js'
import { openPage } from '../support/browser.js'
import { serve } from '../support/net.js'

it('lets a page on another origin read a refusal and its headers', async () => {
  const site = await serve((_, response) => response.end('<title>App</title>'))
  const page = await openPage()
  await page.goto(site)

  /** What the page sees of its second call. The API's own CORS code comes after the guard. */
  async function refusalSeen(cors, init: RequestInit) {
    const store = memoryStore({ clock: manualClock() })
    const guard = protect({ name: 'api', limits: '1/min', cors, store })
    const api = await serve(async (request, response) => {
      if (!(await guard(request, response))) return
      response.setHeader('Access-Control-Allow-Origin', site)
      response.setHeader('Access-Control-Allow-Credentials', 'true')
      response.setHeader('Access-Control-Allow-Headers', 'Authorization')
      response.end()
    })
    return page.evaluate(
      async ([api, init]) => {
        await fetch(api, init)
        const response = await fetch(api, init).catch(() => undefined)
        if (response === undefined) return 'hidden'
        const headers = ['retry-after', 'x-ratelimit-limit'].map((it) => response.headers.get(it))
        return [response.status, ...headers, (await response.json()).error]
      },
      [api, init] as const,
    )
  }

  const readable = [429, '60', '1', 'Rate limit exceeded']
  expect(await refusalSeen(undefined, {})).toEqual(readable)
  expect(await refusalSeen(undefined, { headers: { authorization: 'Bearer k' } })).toEqual(readable)
  expect(await refusalSeen(site, { credentials: 'include' })).toEqual(readable)
  expect(await refusalSeen(undefined, { credentials: 'include' })).toBe('hidden')
  expect(await refusalSeen(false, {})).toBe('hidden')
})

// Times streaming calls to their first byte, with and without metering, turn about.
import { createLimiter, memoryStore } from 'headgate'
import { meteredFetch } from 'headgate/llm'
import { redisStore } from 'headgate/redis'
import { median } from '../support/measure.js'

export type Route = 'direct' | 'memory' | 'redis' | 'gateway' | 'gatewayMetered'
/** Median milliseconds. */
export type FirstBytes = Record<Route, number>

const WARM_UP = 1000
const CALLS = 200
const SENTENCE = 'Whoever keeps the gate must know how much water has already gone through it.\n'

const [provider, gateway, url, ...sizes] = process.argv.slice(2) as [string, string, string]

const limits = { limit: 1e12, calendar: 'day' } as const
const store = redisStore({ url })
const inMemory = createLimiter({ name: 'tokens', limits, store: memoryStore() })
const inRedis = createLimiter({ name: 'tokens', limits, store })
const path = '/v1/chat/completions'

// A `meteredFetch` is made for each call, as an application with many users does.
const ROUTES: Record<Route, (init: RequestInit) => Promise<Response>> = {
  direct: (init) => fetch(provider + path, init),
  memory: (init) => meteredFetch({ limiter: inMemory, key: 'ann' })(provider + path, init),
  redis: (init) => meteredFetch({ limiter: inRedis, key: 'ann' })(provider + path, init),
  gateway: (init) => fetch(`${gateway}/plain${path}`, init),
  gatewayMetered: (init) => fetch(`${gateway}/metered${path}`, init),
}

async function firstByteMs(send: () => Promise<Response>): Promise<number> {
  const start = performance.now()
  const response = await send()
  if (!response.ok) throw new Error(await response.text())
  let first: number | undefined
  for await (const _ of response.body ?? []) first ??= performance.now()
  return (first as number) - start
}

async function measure(promptBytes: number, calls: number): Promise<FirstBytes> {
  const content = SENTENCE.repeat(Math.ceil(promptBytes / SENTENCE.length))
  const body = JSON.stringify({ model: 'm', messages: [{ role: 'user', content }], stream: true })
  const init = { method: 'POST', headers: { 'content-type': 'application/json' }, body }
  const routes = Object.entries(ROUTES).map(([name, send]) => ({ name, send, ms: [] as number[] }))
  for (let call = 0; call < calls; call++) {
    for (const { send, ms } of routes) ms.push(await firstByteMs(() => send(init)))
    routes.push(...routes.splice(0, 1))
  }
  return Object.fromEntries(routes.map(({ name, ms }) => [name, median(ms)])) as FirstBytes
}

await measure(1000, WARM_UP)
const results: FirstBytes[] = []
for (const size of sizes) results.push(await measure(Number(size), CALLS))
await store.close()
console.log(JSON.stringify(results))

// Times streaming calls to their first byte, with and without metering, turn about.
import { createLimiter, memoryStore } from 'headgate'
import { meteredFetch } from 'headgate/llm'
import { redisStore } from 'headgate/redis'
import { median } from '../support/measure.js'

export type Route = 'direct' | 'memory' | 'redis' | 'gateway' | 'gatewayMetered'
/** Median milliseconds. */
export type FirstBytes = Record<Route, number>

const WARM_UP = 200
const CALLS = 200
const SENTENCE = 'Whoever keeps the gate must know how much water has already gone through it.\n'

const [provider, gateway, url, size] = process.argv.slice(2) as [string, string, string, string]
const content = SENTENCE.repeat(Math.ceil(Number(size) / SENTENCE.length))
const body = JSON.stringify({ model: 'm', messages: [{ role: 'user', content }], stream: true })
const init = { method: 'POST', headers: { 'content-type': 'application/json' }, body }

const limits = { limit: 1e12, calendar: 'day' } as const
const store = redisStore({ url })
const inMemory = createLimiter({ name: 'tokens', limits, store: memoryStore() })
const inRedis = createLimiter({ name: 'tokens', limits, store })
const path = '/v1/chat/completions'

// A `meteredFetch` is made for each call, as an application with many users does.
const ROUTES: Record<Route, () => Promise<Response>> = {
  direct: () => fetch(provider + path, init),
  memory: () => meteredFetch({ limiter: inMemory, key: 'ann' })(provider + path, init),
  redis: () => meteredFetch({ limiter: inRedis, key: 'ann' })(provider + path, init),
  gateway: () => fetch(`${gateway}/plain${path}`, init),
  gatewayMetered: () => fetch(`${gateway}/metered${path}`, init),
}

async function firstByteMs(send: () => Promise<Response>): Promise<number> {
  const start = performance.now()
  const response = await send()
  if (!response.ok) throw new Error(await response.text())
  let first: number | undefined
  for await (const _ of response.body ?? []) first ??= performance.now()
  return (first as number) - start
}

const routes = Object.entries(ROUTES).map(([name, send]) => ({ name, send, times: [] as number[] }))
for (let call = 0; call < WARM_UP + CALLS; call++) {
  for (const { send, times } of routes) times.push(await firstByteMs(send))
  routes.push(...routes.splice(0, 1))
}
await store.close()
const medians = routes.map(({ name, times }) => [name, median(times.slice(WARM_UP))])
console.log(JSON.stringify(Object.fromEntries(medians)))

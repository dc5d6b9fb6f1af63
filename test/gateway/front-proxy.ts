// The checks that every shipped forward-auth configuration must pass, on the real program.
import fs from 'node:fs'
import { expect } from 'vitest'
import { hashKey } from '../../src/gateway/identity/api-keys.js'
import { freePort, send, statuses } from '../support/net.js'
import { echoBackend, gatewayFor } from './rig.js'

export const TOKEN = 'token-of-the-front-proxy'

const POLICY = `
decisions: { listen: 0, token: ${TOKEN} }
deny: 127.0.0.66
identity: { apiKeys: { file: keys.yaml } }
rules:
  - { name: api, match: POST /api/*, by: user, plans: { free: 2/hour, pro: 9/hour } }`

/** Starts the gateway and a backend, and puts their ports in a shipped configuration. */
export async function behind(configuration: string) {
  const backend = await echoBackend()
  const keys = `- { hash: "${hashKey('k1')}", plan: pro }`
  const { decisions } = await gatewayFor(POLICY, { 'keys.yaml': keys })
  const port = await freePort()
  const ports = { 8000: port, 8081: new URL(decisions).port, 3000: new URL(backend.url).port }
  const text = fs
    .readFileSync(configuration, 'utf8')
    .replace(/(?<=:)(?:8000|8081|3000)\b/g, (it) => `${ports[Number(it) as 8000]}`)
  return { text, port, url: `http://127.0.0.1:${port}`, seen: backend.seen }
}

/** Resolves to the first allowed response. */
export async function expectLimits({ url, seen }: Awaited<ReturnType<typeof behind>>) {
  const post = (headers = {}, localAddress = '127.0.0.5') =>
    send(url, '/api/a.html?b=1', { method: 'POST', body: 'kept', headers, localAddress })
  const allowed = await post()
  expect(allowed.status).toBe(200)
  expect(seen.at(-1)).toMatchObject({ method: 'POST', url: '/api/a.html?b=1', body: 'kept' })
  expect(JSON.stringify(seen)).not.toContain(TOKEN)

  const disguise = {
    'x-forwarded-for': '203.0.113.7',
    'x-forwarded-uri': '/free',
    'x-forwarded-method': 'GET',
    origin: 'https://app.example',
  }
  expect((await post(disguise)).status).toBe(200)
  const served = seen.length
  const refusal = await post(disguise)
  expect(refusal.status).toBe(429)
  expect(seen).toHaveLength(served)
  expect(refusal.headers).toMatchObject({
    'retry-after': expect.stringMatching(/^\d+$/),
    'x-ratelimit-limit': '2',
    'x-ratelimit-remaining': '0',
    'x-ratelimit-reset': expect.stringMatching(/^\d+$/),
    'x-ratelimit-resource': 'api',
    'cache-control': 'no-store',
    'content-type': expect.stringContaining('application/json'),
    'access-control-allow-origin': '*',
  })
  expect(JSON.parse(refusal.body)).toMatchObject({ error: 'Rate limit exceeded', limit: 2 })

  const others = [() => post({ 'x-api-key': 'k1' }), () => post({}, '127.0.0.6')]
  expect(await statuses([...others, () => post({}, '127.0.0.66')])).toEqual([200, 200, 403])
  const uncounted = await send(url, '/free', { localAddress: '127.0.0.5' })
  expect(JSON.parse(uncounted.body).url).toBe('/free')
  expect(uncounted.headers).not.toHaveProperty('x-ratelimit-limit')
  return allowed
}

import { Redis } from 'ioredis'
import { expect, onTestFinished, test } from 'vitest'
import { freePort, send, serve } from '../support/net.js'
import { redisForTest } from '../support/redis.js'
import { allowance, echoBackend, eventually, gatewayFor } from './rig.js'

const RULES = 'rules: [{ name: api, limits: { limit: 50, calendar: month } }]'

async function fleet(...stores: string[]) {
  const { url: upstream, seen } = await echoBackend()
  const gateways = []
  for (const store of stores) {
    gateways.push(await gatewayFor(`upstream: ${upstream}\nstore: ${store}\n${RULES}`))
  }
  return { urls: gateways.map((it) => it.url), seen }
}

test('gateways share a count on Redis, if their prefix and secret agree', async () => {
  const redis = await redisForTest()
  const store = (more: string) => `{ url: "${redis.url}", timeout: 20s, ${more} }`
  const ours = store('prefix: "app:", secret: 12345')
  const { urls } = await fleet(ours, ours, store('prefix: "app:", secret: other'))
  const told = []
  for (const url of urls) told.push(await allowance(url))
  expect(told).toEqual(['49 of 50', '48 of 50', '49 of 50'])
  expect(await redis.command('keys', '*')).toEqual([
    expect.stringMatching(/^app:/),
    expect.stringMatching(/^app:/),
  ])
})

test('onStoreError: fail answers 503 when writes fail, and the backend is not called', async () => {
  const redis = await redisForTest({ config: ['min-replicas-to-write 1'] })
  const { urls, seen } = await fleet(`${redis.url}\nonStoreError: fail`, redis.url)
  const [strict, lenient] = urls as [string, string]
  expect(await send(strict)).toMatchObject({ status: 503, headers: { 'retry-after': '1' } })
  expect(seen).toEqual([])
  expect(await allowance(lenient)).toBe('49 of 50')

  await redis.command('config', 'set', 'min-replicas-to-write', 0)
  await eventually(async () => expect((await send(strict)).status).toBe(200))
})

test('an Upstash URL and token reach Redis over REST', async () => {
  const client = new Redis((await redisForTest()).url)
  onTestFinished(() => client.disconnect())
  const rest = await serve(async (request, response) => {
    if (request.headers.authorization !== 'Bearer t0ken') return response.writeHead(401).end()
    const [name, ...args] = JSON.parse(Buffer.concat(await request.toArray()).toString())
    // Redis rejects the flag that lets Upstash lock single keys.
    const plain = args.map((it: string) => it.replace(/^#!lua.*/, ''))
    const answer = await client.call(name, ...plain).then(
      (result) => ({ result }),
      (error) => ({ error: error.message }),
    )
    return response.end(JSON.stringify(answer))
  })
  const store = `{ url: "${rest}", token: t0ken, timeout: 20s }\nonStoreError: fail`
  const { urls } = await fleet(store, store)
  expect([await allowance(urls[0]), await allowance(urls[1])]).toEqual(['49 of 50', '48 of 50'])
})

test('gateways learn of each other by gossip', async () => {
  const addresses = [`127.0.0.1:${await freePort()}`, `127.0.0.1:${await freePort()}`]
  const store = (listen: string) =>
    JSON.stringify({ listen, peers: addresses, secret: 'a long secret that the fleet shares' })
  const { urls } = await fleet(...addresses.map(store))
  let client = 1
  // Each try is a new client, so only gossip can make its first visit to a gateway its second.
  await eventually(async () => {
    const from = `127.0.1.${++client}`
    await allowance(urls[0], {}, from)
    await new Promise((resolve) => setTimeout(resolve, 300))
    expect(await allowance(urls[1], {}, from)).toBe('48 of 50')
  })
})

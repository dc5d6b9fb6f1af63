// One client calls far over its limit. How often does Redis hear of it?
import { setTimeout } from 'node:timers/promises'
import { createLimiter } from 'headgate'
import { redisStore } from 'headgate/redis'
import type { RedisServer } from '../../scripts/redis-server.js'
import { figure, printTable } from '../support/report.js'

const LIMIT = 100
const REQUESTS_PER_MS = 5
const FLOOD_MS = 5000

async function scriptCalls(server: RedisServer): Promise<number> {
  const stats = String(await server.command('INFO', 'commandstats'))
  const counts = [...stats.matchAll(/^cmdstat_eval(?:sha)?:calls=(\d+)/gm)]
  return counts.reduce((sum, [, calls]) => sum + Number(calls), 0)
}

export async function measureFlood(server: RedisServer): Promise<void> {
  const store = redisStore({ url: server.url })
  const limiter = createLimiter({ name: 'flood', limits: `${LIMIT}/hour`, store })
  await limiter.peek('flooder')
  const before = await scriptCalls(server)
  const start = performance.now()
  const requests: Promise<{ allowed: boolean }>[] = []
  let callsWhenSpent: Promise<number> | undefined
  for (let ms = 0; ms < FLOOD_MS; ms = performance.now() - start) {
    while (requests.length < ms * REQUESTS_PER_MS) requests.push(limiter.take('flooder'))
    await setTimeout(1)
    if (requests.length > LIMIT) callsWhenSpent ??= scriptCalls(server)
  }
  const allowed = (await Promise.all(requests)).filter((it) => it.allowed).length
  const calls = (await scriptCalls(server)) - before
  const later = before + calls - ((await callsWhenSpent) ?? 0)
  const perThousand = [calls, later].map((it) => (1000 * it) / requests.length)
  await store.close()
  printTable(
    `One client floods ${LIMIT}/hour at ${figure(REQUESTS_PER_MS * 1000)} a second`,
    ['requests', 'allowed', 'Redis calls', 'per 1,000 requests', 'once the limit is spent'],
    [[requests.length, allowed, calls, ...perThousand].map(figure)],
  )
}

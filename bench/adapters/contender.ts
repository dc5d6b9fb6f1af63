import type { Server } from 'node:http'
import { memoryStore, type Store } from 'headgate'
import { redisStore } from 'headgate/redis'
import { Redis } from 'ioredis'

export const WINDOW_MS = 3_600_000
export const BARE = 'no limiter'
export const HEADERS_ONLY = 'the headers alone'
export const CONSTANT_HEADERS = {
  'X-RateLimit-Limit': '1000000000',
  'X-RateLimit-Remaining': '999999999',
  'X-RateLimit-Reset': '1800000000',
}

export interface Scenario {
  limit: number
  /** The bare server then answers an empty 429, in the cheapest way that its framework has. */
  isRefusing: boolean
  /** Undefined for memory. */
  redisUrl: string | undefined
}

/** A framework's servers, by name: the bare one, ours, and last the peer's. */
export type Contenders = (scenario: Scenario) => Promise<Record<string, Server>>

export function ourPolicy({ limit, redisUrl: url }: Scenario): {
  name: string
  limits: string
  store: Store
} {
  const store = url === undefined ? memoryStore() : redisStore({ url })
  return { name: 'api', limits: `${limit}/hour`, store }
}

/** Auto-pipelining is the peers' best setting when many requests are in flight. */
export function peerRedis({ redisUrl }: Scenario): Redis | undefined {
  return redisUrl === undefined ? undefined : new Redis(redisUrl, { enableAutoPipelining: true })
}

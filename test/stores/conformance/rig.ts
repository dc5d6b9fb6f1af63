import type { Limiter, LimiterOptions, Limits, Store } from '../../../src/index.js'
import type { ManualClock } from '../../../src/testing/index.js'

/** A boundary of every window that the tests use, up to 30 days. */
export const START = 694 * 30 * 86_400_000

export const ALGORITHMS = [
  'sliding-window',
  'sliding-log',
  'fixed-window',
  'token-bucket',
  'leaky-bucket',
] as const

/** Made afresh for each test. */
export interface Rig {
  clock: ManualClock
  store: Store
  name: string
  limiter(limits: Limits | undefined, options?: Partial<LimiterOptions>): Limiter
}

/** A limit that admits `limit` at once, whatever the algorithm. */
export function sized(algorithm, limit, window) {
  const queue = algorithm === 'leaky-bucket' ? { queue: limit - 1 } : {}
  return { algorithm, limit, window, ...queue }
}

/** How many of `times` calls, one after another, are allowed. */
export async function passes(limiter, key, times, options?) {
  let allowed = 0
  for (let i = 0; i < times; i++) {
    if ((await limiter.take(key, options)).allowed) allowed++
  }
  return allowed
}

export async function used(limiter, key, options?) {
  return (await limiter.usage(key, options)).limits.map((it) => it.used)
}

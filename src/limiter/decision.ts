import { Kind, type Reading } from '../algorithms/types.js'
import type { Limit } from './limit.js'

export type Reason =
  /** Allowed: within every limit. */
  | 'ok'
  /** Allowed and not counted. */
  | 'exempt'
  | 'unlimited'
  /** Refused: a limit is spent. */
  | 'limit'
  /** Refused: every slot is in use. */
  | 'concurrency'
  /** Refused: the cost is larger than a limit, so waiting will not help. */
  | 'cost'
  | 'banned'
  | 'blocked'
  /** The store did not answer, and `onStoreError` decided. */
  | 'store'

/** The answer to one call. It describes the limit that binds, and its times are durations. */
export interface Decision {
  allowed: boolean
  /** In shadow mode, the reason that enforcing would have given. */
  reason: Reason
  /** The name of the limiter or rule. */
  limiter: string
  /** Empty when no limit applies. */
  limitName: string
  /** `Infinity` when no limit applies, as is `remaining`. */
  limit: number
  remaining: number
  /** The limit's window; 0 for concurrency, or when no limit applies. */
  windowMs: number
  /** Until the limit is whole again. */
  resetMs: number
  /** 0 when allowed, `Infinity` when the cost can never fit. */
  retryAfterMs: number
  /** How long a leaky bucket wants the caller to wait before starting. */
  delayMs: number
  /** The shared store did not answer. */
  degraded: boolean
  /** Shadow mode let through what enforcing would have refused. */
  wouldRefuse: boolean
}

/** Nobody knows when a slot or a store will be back, so refusals suggest this. */
export const RETRY_HINT_MS = 1000

function reasonOf(limit: Limit, retryAfterMs: number): Reason {
  if (retryAfterMs === 0) return 'ok'
  if (retryAfterMs === Infinity) return 'cost'
  return limit.kind === Kind.Lease ? 'concurrency' : 'limit'
}

export function decisionOf(limiter: string, limit: Limit, reading: Reading): Decision {
  const { retryAfterMs } = reading
  const reason = reasonOf(limit, retryAfterMs)
  return {
    allowed: retryAfterMs === 0,
    reason,
    limiter,
    limitName: limit.name,
    limit: limit.quota,
    remaining: remainingOf(limit, reading),
    windowMs: limit.kind === Kind.Lease ? 0 : limit.window,
    resetMs: reading.resetMs,
    retryAfterMs: reason === 'concurrency' ? Math.min(retryAfterMs, RETRY_HINT_MS) : retryAfterMs,
    delayMs: reading.delayMs,
    degraded: false,
    wouldRefuse: false,
  }
}

export function remainingOf(limit: Limit, reading: Reading): number {
  return Math.max(0, Math.min(reading.available, limit.quota))
}

/** An allowance that no counter took part in. */
export function uncounted(limiter: string, reason: Reason): Decision {
  return {
    allowed: true,
    reason,
    limiter,
    limitName: '',
    limit: Infinity,
    remaining: Infinity,
    windowMs: 0,
    resetMs: 0,
    retryAfterMs: 0,
    delayMs: 0,
    degraded: false,
    wouldRefuse: false,
  }
}

/** A refusal that no counter took part in. It shows `limit` as spent. */
export function barred(
  limiter: string,
  reason: Reason,
  limit: Limit | undefined,
  retryAfterMs: number,
): Decision {
  const decision = uncounted(limiter, reason)
  decision.allowed = false
  decision.limitName = limit?.name ?? ''
  decision.limit = limit?.quota ?? 0
  decision.remaining = 0
  decision.windowMs = limit === undefined || limit.kind === Kind.Lease ? 0 : limit.window
  decision.resetMs = retryAfterMs
  decision.retryAfterMs = retryAfterMs
  return decision
}

/** Whether `a` binds rather than `b`: the longer wait, else the less remaining, else the later reset. */
export function isTighter(a: Decision, b: Decision): boolean {
  if (a.retryAfterMs !== b.retryAfterMs) return a.retryAfterMs > b.retryAfterMs
  if (a.remaining !== b.remaining) return a.remaining < b.remaining
  return a.resetMs > b.resetMs
}

/** The decision that binds, with the delay and the flags of both. Changes neither. */
export function tighterOf(a: Decision, b: Decision): Decision {
  const tighter = isTighter(b, a) ? b : a
  const delayMs = tighter.allowed ? Math.max(a.delayMs, b.delayMs) : 0
  const degraded = a.degraded || b.degraded
  if (delayMs === tighter.delayMs && degraded === tighter.degraded) return tighter
  return { ...tighter, delayMs, degraded }
}

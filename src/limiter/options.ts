import type { Store, SyncStore } from '../stores/store.js'
import type { MaybePromise } from '../support/maybe-promise.js'
import type { BanOptions } from './bans.js'
import type { StoreErrorPolicy } from './claim.js'
import type { Decision } from './decision.js'
import type { Limits } from './limit-spec.js'
import type { Receipt } from './reservation.js'

/** A plain value with the memory store, a promise with any other. */
export type Answer<S extends Store, T> = S extends SyncStore
  ? T
  : S['sync'] extends false
    ? Promise<T>
    : MaybePromise<T>

export interface LimiterOptions<S extends Store = Store, Plan extends string = string> {
  /** The same name and store mean the same counters. */
  name: string
  /** Give either `limits` or `plans`. */
  limits?: Limits
  plans?: Readonly<Record<Plan, Limits>>
  /** For a call with no plan or an unknown one. Default: the lowest. */
  defaultPlan?: NoInfer<Plan>
  /** Default: one memory store for the process. */
  store?: S
  /** Enforce the limits in local memory (the default), allow everything, or refuse everything. */
  onStoreError?: StoreErrorPolicy
  /** How many processes share the store. Each enforces that share of the limits during an outage. */
  instances?: number
  /** Count and report, but refuse nothing. */
  shadow?: boolean
  ban?: BanOptions
}

/** Which limits apply to a caller. */
export interface PlanChoice<Plan extends string = string> {
  plan?: Plan | undefined
  /** A customer's own numbers, by limit name. */
  overrides?: Readonly<Record<string, number>> | undefined
  /** When a calendar month begins: a day from 1 to 31, or any date on that day. */
  anchor?: number | Date | undefined
}

export interface TakeOptions<Plan extends string = string> extends PlanChoice<Plan> {
  /** A whole number from 0. Default 1. */
  cost?: number | undefined
}

export interface ReserveOptions<Plan extends string = string> extends TakeOptions<Plan> {
  /** Accept less than `cost`, down to this, when that is all that is left. */
  min?: number | undefined
}

/** A decision whose charge can be corrected once. If it never is, it stays charged. */
export interface Hold<S extends Store = Store> extends Decision {
  /** The cost that was reserved: 0 when refused, else from `min` to `cost`. */
  granted: number
  /** Corrects the charge to `cost` and frees any slots. Without a cost, the charge stands. */
  settle(cost?: number): Answer<S, void>
  /** Refunds everything. */
  cancel(): Answer<S, void>
  /** Gives the hold up for a receipt, which `limiter.redeem` settles in any process. */
  detach(): Receipt
}

export interface LimitUsage {
  name: string
  limit: number
  /** Above `limit` after an overrun. */
  used: number
  remaining: number
  resetMs: number
}

export interface Usage {
  limits: LimitUsage[]
}

import type { Charge, Gate, Store } from '../stores/store.js'
import type { Emitter } from '../support/emitter.js'
import type { Bans } from './bans.js'
import type { LimiterEvents } from './events.js'
import type { Key } from './key.js'
import type { Limit } from './limit.js'

export type StoreErrorPolicy = 'local' | 'allow' | 'fail'

/** What deciding needs to know of a limiter. */
export interface Claimant {
  readonly name: string
  readonly store: Store
  readonly shadow: boolean
  readonly onStoreError: StoreErrorPolicy
  readonly instances: number
  readonly bans: Bans | undefined
  readonly events: Emitter<LimiterEvents>
}

export interface LimitCharge extends Charge {
  readonly rate: Limit
}

/** One limiter's part in a decision, checked and ready for the store. See `Limiter.claim`. */
export interface Claim {
  readonly by: Claimant
  readonly key: Key
  readonly plan: string | undefined
  readonly cost: number
  readonly charges: readonly LimitCharge[]
  readonly gates: readonly Gate[]
  /** False for a key that many callers share, so that one of them cannot get all banned. */
  bannable: boolean
  /** Made for a request, whose ruling the policy reports; not for a direct call on the limiter. */
  isForRequest: boolean
}

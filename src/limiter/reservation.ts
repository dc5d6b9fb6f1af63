import { Kind } from '../algorithms/types.js'
import { type Adjustment, ignoreStoreError, type Store } from '../stores/store.js'
import { andThen, isPromise, type MaybePromise } from '../support/maybe-promise.js'
import { wholeNumber } from '../support/options.js'
import type { Verdict } from './apply.js'
import type { LimitCharge } from './claim.js'
import { keepRenewing, type Renewable } from './lease-keeper.js'
import { type Limit, withNumbers } from './limit.js'

/** Plain data naming the windows that a hold charged. It holds the key, so guard it like one. */
export interface Receipt {
  limiter: string
  charges: {
    counter: string
    subject: string
    limit: number
    periodEnds?: readonly number[]
    charged: number
    stamp: number
  }[]
}

interface Entry {
  readonly rate: Limit
  readonly subject: string
  readonly charged: number
  stamp: number
}

const isLease = (entry: Entry): boolean => entry.rate.kind === Kind.Lease

/** What one claim charged, until it is settled. */
export class Reservation implements Renewable {
  private isSettled = false
  private isLocal = false
  private renewal: Promise<void> | undefined
  private letGo: (() => void) | undefined

  private constructor(
    private readonly limiter: string,
    private readonly store: Store,
    private readonly entries: Entry[],
    /** The cost that the holder may spend. */
    readonly granted: number,
  ) {}

  /** `isAllowed` is the whole ruling's answer: a claim with room may be refused with its group. */
  static of({ claim, decision, readings, store }: Verdict, isAllowed: boolean): Reservation {
    const entries: Entry[] = []
    let granted = isAllowed ? claim.cost : 0
    let leaseMs = Infinity
    if (!decision.wouldRefuse && (isAllowed || claim.by.shadow)) {
      readings.forEach(({ charged, stamp }, index) => {
        const { rate, subject } = claim.charges[index] as LimitCharge
        entries.push({ rate, subject, charged, stamp })
        if (rate.kind === Kind.Lease) leaseMs = Math.min(leaseMs, rate.window)
        if (!rate.countsCalls && !claim.by.shadow) granted = Math.min(granted, charged)
      })
    }
    const reservation = new Reservation(claim.by.name, store, entries, granted)
    reservation.isLocal = store !== claim.by.store
    // A shadow claim is charged on its own, so it is given back when the others refuse.
    if (!isAllowed) reservation.cancel()
    else if (leaseMs < Infinity) reservation.letGo = keepRenewing(reservation, store.clock, leaseMs)
    return reservation
  }

  /** Counters that the limiter no longer has are left out. */
  static fromReceipt(receipt: Receipt, store: Store, counters: readonly Limit[]): Reservation {
    const entries = receipt.charges.flatMap(({ counter, limit, periodEnds, ...charge }) => {
      const basis = counters.find((it) => it.id === counter)
      return basis === undefined ? [] : [{ ...charge, rate: withNumbers(basis, limit, periodEnds) }]
    })
    return new Reservation(receipt.limiter, store, entries, 0)
  }

  /** Corrects the charge to `cost`, and frees any slots. Without a cost, the charge stands. */
  settle(cost?: number): MaybePromise<void> {
    if (cost !== undefined) wholeNumber(cost, ['cost'])
    return this.close((entry) => {
      if (isLease(entry)) return 0
      return entry.rate.countsCalls ? entry.charged : (cost ?? entry.charged)
    })
  }

  cancel(): MaybePromise<void> {
    return this.close(() => 0)
  }

  /** Lets leases run out unless the hold is settled first. */
  stopRenewing(): void {
    this.letGo?.()
    this.letGo = undefined
  }

  /** Hands the hold over: from now on only the receipt settles it, and its leases run out. */
  detach(): Receipt {
    // What was charged in local memory during an outage must not be refunded to the shared store.
    const entries = this.isSettled || this.isLocal ? [] : this.entries
    this.isSettled = true
    this.stopRenewing()
    const charges = entries.map(({ rate, subject, charged, stamp }) => {
      const { id: counter, limit, periodEnds } = rate
      return { counter, subject, limit, periodEnds, charged, stamp }
    })
    return { limiter: this.limiter, charges }
  }

  renew(): void {
    if (this.renewal !== undefined) return
    const leases = this.entries.filter(isLease)
    const moves = leases.map(({ rate, subject, stamp }) => {
      return { rate, subject, refund: 1, stamp, charge: 1 }
    })
    const renewal = andThen(ignoreStoreError(this.store.adjust(moves), []), (readings) => {
      leases.forEach((lease, index) => {
        lease.stamp = readings[index]?.stamp ?? lease.stamp
      })
      this.renewal = undefined
    })
    if (isPromise(renewal)) this.renewal = renewal
  }

  private close(finalCost: (entry: Entry) => number): MaybePromise<void> {
    if (this.isSettled) return
    this.isSettled = true
    this.stopRenewing()
    // A renewal in flight is about to change the stamps.
    return andThen(this.renewal, () => {
      const adjustments: Adjustment[] = []
      for (const entry of this.entries) {
        const cost = finalCost(entry)
        if (cost !== entry.charged) adjustments.push(correction(entry, cost))
      }
      if (adjustments.length === 0) return
      return andThen(ignoreStoreError(this.store.adjust(adjustments), []), () => undefined)
    })
  }
}

function correction({ rate, subject, charged, stamp }: Entry, cost: number): Adjustment {
  const refund = Math.max(0, charged - cost)
  return { rate, subject, refund, stamp, charge: Math.max(0, cost - charged) }
}

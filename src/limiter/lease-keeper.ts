import type { Clock } from '../support/clock.js'

export interface Renewable {
  renew(): void
}

/** Renewing this often lets one renewal fail without the lease running out. */
const RENEWALS_PER_LEASE = 3

/** Strong until the first renewal, which few holds live to see, because a `WeakRef` is slow. */
interface Reference {
  strong: Renewable | undefined
  weak: WeakRef<Renewable> | undefined
}

/** Renews leases of one length on one timer. A hold that the program dropped is let go. */
class LeaseKeeper {
  private readonly holders = new Set<Reference>()
  private isTicking = false

  constructor(
    private readonly clock: Clock,
    private readonly everyMs: number,
  ) {}

  keep(holder: Renewable): () => void {
    const reference: Reference = { strong: holder, weak: undefined }
    this.holders.add(reference)
    if (!this.isTicking) this.schedule()
    return () => this.holders.delete(reference)
  }

  private schedule(): void {
    this.isTicking = this.holders.size > 0
    if (this.isTicking) this.clock.after(this.everyMs, () => this.tick(), { background: true })
  }

  private tick(): void {
    for (const reference of this.holders) {
      reference.weak ??= new WeakRef(reference.strong as Renewable)
      reference.strong = undefined
      const holder = reference.weak.deref()
      if (holder === undefined) this.holders.delete(reference)
      else holder.renew()
    }
    this.schedule()
  }
}

const keepers = new WeakMap<Clock, Map<number, LeaseKeeper>>()

/** Renews `holder` in time, until the returned function is called. */
export function keepRenewing(holder: Renewable, clock: Clock, leaseMs: number): () => void {
  const byLease = keepers.get(clock) ?? new Map<number, LeaseKeeper>()
  const keeper =
    byLease.get(leaseMs) ?? new LeaseKeeper(clock, Math.floor(leaseMs / RENEWALS_PER_LEASE))
  keepers.set(clock, byLease.set(leaseMs, keeper))
  return keeper.keep(holder)
}

import type { Reading } from '../../algorithms/types.js'
import type { Clock } from '../../support/clock.js'
import { Emitter } from '../../support/emitter.js'
import { createDigest, deriveKey } from '../fingerprint.js'
import type {
  Adjustment,
  Counter,
  Group,
  Mark,
  Outcome,
  Restrictions,
  StoreEvents,
  SyncStore,
} from '../store.js'
import { Counters, RESTRICTIONS } from './counters.js'
import { Ledger } from './ledger.js'

function unavailable(what: string): Error {
  return new Error(`${what} not available, because ${RESTRICTIONS.reason}`)
}

/** The half of a gossip store that decides. It knows nothing of the network. */
export class LocalStore implements SyncStore {
  readonly sync = true
  readonly restrictions: Restrictions = RESTRICTIONS
  readonly events: Emitter<StoreEvents> = new Emitter()
  readonly digest: (text: string) => string
  readonly ledger: Ledger

  private readonly counters: Counters
  private overflowedAt = -Infinity

  constructor(
    secret: string,
    maxKeys: number,
    readonly clock: Clock,
  ) {
    this.digest = createDigest(secret)
    this.ledger = new Ledger(maxKeys, () => this.reportOverflow(maxKeys))
    this.counters = new Counters(this.ledger, deriveKey(secret, 0))
  }

  apply({ mode, charges }: Group): Outcome {
    const readings = new Array<Reading>(charges.length)
    const allowed = this.counters.decide(charges, mode, this.clock.now(), readings)
    return { allowed, readings, mark: undefined }
  }

  takeOne(_scope: string, rate: Counter, subject: string, cost: number): Reading {
    return this.counters.takeOne(rate, subject, cost, this.clock.now())
  }

  adjust(adjustments: readonly Adjustment[]): Reading[] {
    const now = this.clock.now()
    return adjustments.map((it) => this.counters.adjust(it, now))
  }

  reset(): never {
    throw unavailable('reset is')
  }

  /** A mark that held on some nodes and not on others would only seem to work. */
  setMark(): never {
    throw unavailable('blocks and exemptions are')
  }

  clearMark(): boolean {
    return false
  }

  listMarks(): Mark[] {
    return []
  }

  async close(): Promise<void> {}

  private reportOverflow(capacity: number): void {
    const now = this.clock.now()
    if (Math.abs(now - this.overflowedAt) < 1000) return
    this.overflowedAt = now
    // A listener may decide on this store, so it must not run inside a decision.
    queueMicrotask(() => this.events.emit('overflow', { table: 'counters', capacity }))
  }
}

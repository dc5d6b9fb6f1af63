// Reads the script's answers.
import { keepsEntries } from '../../algorithms/kinds.js'
import type { Reading, State } from '../../algorithms/types.js'
import { Ring } from '../memory/ring.js'
import type { Charge, Group, MarkKind, Outcome } from '../store.js'
import { Answer, Status } from './protocol.js'
import { MARK_KINDS } from './steps.js'

/** A counter as Redis had it. */
export interface Snapshot extends State {
  /** Logs only: the weight whose times Redis did not send. It stands at the newest time. */
  blurred: number
  /** The time of the decision, on the clock that Redis decided by. */
  readonly now: number
}

export interface SharedOutcome extends Outcome {
  /** One for each charge, if nothing was charged. */
  readonly snapshots: readonly Snapshot[] | undefined
  /** True if Redis held no marks at all. It tells that only to a group that has gates. */
  readonly isUnmarked?: boolean
}

/** The reading of a plain take, which has no delay and no stamp. */
export function takenReading(available: number, resetMs: number, charged: number): Reading {
  return { available, resetMs, retryAfterMs: 0, delayMs: 0, charged, stamp: 0 }
}

export class Reply {
  readonly serverTime: number
  readonly status: Status
  private readonly now: number
  private position = 0

  /** `ownTime` is the time that the request gave, if it gave one. */
  constructor(
    private readonly values: readonly unknown[],
    ownTime: number | undefined,
  ) {
    this.serverTime = this.number()
    this.status = this.number()
    this.now = ownTime ?? this.serverTime
  }

  number(): number {
    return Number(this.values[this.position++])
  }

  text(): string {
    return String(this.values[this.position++])
  }

  markKind(): MarkKind {
    return MARK_KINDS[this.number()] as MarkKind
  }

  reading(): Reading {
    return {
      available: this.number(),
      resetMs: this.number(),
      retryAfterMs: this.number(),
      delayMs: this.number(),
      charged: this.number(),
      stamp: this.number(),
    }
  }

  /** For several `takers`, the readings are those after the last one that was charged. */
  outcome({ charges }: Group, takers: number): SharedOutcome {
    const answer: Answer = this.number()
    const isBrief = answer >= 0
    if (isBrief) this.position -= 1
    if (answer === Answer.Marked) {
      const mark = { gate: this.number(), kind: this.markKind(), remainingMs: this.number() }
      return { allowed: false, readings: [], mark, snapshots: undefined }
    }
    const readings = new Array<Reading>(charges.length)
    const snapshots: Snapshot[] | undefined = answer === Answer.NotCharged ? [] : undefined
    let allowed = true
    for (let i = 0; i < charges.length; i++) {
      const charge = charges[i] as Charge
      const reading = isBrief ? this.taken(charge.cost * takers) : this.reading()
      readings[i] = reading
      if (reading.retryAfterMs > 0) allowed = false
      snapshots?.push(this.snapshot(charge))
    }
    const isUnmarked = this.status === Status.Done
    return { allowed, readings, mark: undefined, snapshots, isUnmarked }
  }

  private taken(charged: number): Reading {
    return takenReading(this.number(), this.number(), charged)
  }

  private snapshot({ rate }: Charge): Snapshot {
    const { now } = this
    const at = this.number()
    const used = this.number()
    const carry = this.number()
    if (!keepsEntries(rate.kind)) return { at, used, carry, entries: undefined, blurred: 0, now }

    const entries = new Ring()
    for (let left = this.number(); left > 0; left--) entries.add(this.number(), this.number())
    const newest = this.number()
    const blurred = used - entries.dropThrough(-Infinity)
    if (blurred > 0) entries.add(newest, blurred)
    return { at, used, carry, entries, blurred, now }
  }
}

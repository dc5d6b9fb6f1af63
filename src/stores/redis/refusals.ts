import { adjust } from '../../algorithms/counter.js'
import { decideGroup } from '../../algorithms/group.js'
import { Kind, Mode, type Reading } from '../../algorithms/types.js'
import type { Clock } from '../../support/clock.js'
import type { Charge, Counter, FoundMark, Gate, Group, Outcome, Target } from '../store.js'
import type { SharedOutcome, Snapshot } from './reply.js'
import { isSameCounter } from './steps.js'

/** How long a change made by another process can go unseen. */
const LONGEST_MS = 1000
const MOST_SUBJECTS = 10_000
/** A longer subject is kept as its digest. */
const LONGEST_SUBJECT = 256

interface KnownCounter {
  readonly seenAt: number
  readonly rate: Counter
  /** The cost that was asked. A smaller one is for Redis to judge. */
  readonly min: number
  readonly snapshot: Snapshot
}

interface KnownGate {
  readonly seenAt: number
  readonly mark: FoundMark | undefined
}

/** What is known of subjects, by a counter's id or a gate's scope. */
class Knowledge<Fact extends { seenAt: number }> {
  readonly subjects = new Map<string, Map<string, Fact>>()

  constructor(private readonly digest: (text: string) => string) {}

  get(subject: string, name: string, now: number): Fact | undefined {
    const fact = this.subjects.get(this.shorten(subject))?.get(name)
    return fact && now >= fact.seenAt && now < fact.seenAt + LONGEST_MS ? fact : undefined
  }

  set(subject: string, name: string, fact: Fact): void {
    if (this.subjects.size >= MOST_SUBJECTS) this.subjects.clear()
    const key = this.shorten(subject)
    this.subjects.set(key, (this.subjects.get(key) ?? new Map<string, Fact>()).set(name, fact))
  }

  delete(subject: string, name: string): void {
    this.subjects.get(this.shorten(subject))?.delete(name)
  }

  private shorten(subject: string): string {
    return subject.length > LONGEST_SUBJECT ? this.digest(subject) : subject
  }
}

/**
 * Refuses again what Redis has just refused, so that a flood costs it almost nothing. It keeps
 * the counters that Redis showed and runs the algorithms on them, so its answers are exact.
 */
export class Refusals {
  private readonly counters: Knowledge<KnownCounter>
  private readonly gates: Knowledge<KnownGate>
  /** When the latest refusal was seen, while any is remembered. */
  private latest: number | undefined
  /** Whether Redis held no marks at the latest refusal, so that no gate needs remembering. */
  private isUnmarked = false

  constructor(
    private readonly clock: Clock,
    digest: (text: string) => string,
  ) {
    this.counters = new Knowledge(digest)
    this.gates = new Knowledge(digest)
  }

  /** The outcome of `group`, if it is known to be a refusal. */
  recall(group: Group): Outcome | undefined {
    if (this.latest === undefined || group.mode === Mode.Peek) return undefined
    const now = this.clock.now()
    if (now < this.latest || now >= this.latest + LONGEST_MS) {
      this.latest = undefined
      this.counters.subjects.clear()
      this.gates.subjects.clear()
      return undefined
    }
    for (let gate = 0; gate < group.gates.length && !this.isUnmarked; gate++) {
      const { subject, scope } = group.gates[gate] as Gate
      const known = this.gates.get(subject, scope, now)
      if (known === undefined) return undefined
      if (known.mark === undefined) continue
      const remainingMs = known.mark.remainingMs - (now - known.seenAt)
      const mark = { gate, kind: known.mark.kind, remainingMs }
      return remainingMs > 0 ? { allowed: false, readings: [], mark } : undefined
    }
    return this.recallCharges(group.charges, now)
  }

  observe(group: Group, outcome: SharedOutcome): void {
    if (group.gates.length > 0 && !outcome.isUnmarked) this.isUnmarked = false
    if (outcome.allowed) {
      if (this.latest !== undefined) this.follow(group.charges, outcome.readings)
    } else if (group.mode !== Mode.Peek && outcome.mark?.kind !== 'exempt') {
      this.remember(group, outcome)
    }
  }

  forgetCounter({ subject, rate }: Target): void {
    this.counters.delete(subject, rate.id)
  }

  /** A mark's id does not tell its gate, so then all are forgotten. */
  forgetGate(which: Gate | string): void {
    this.isUnmarked = false
    if (typeof which === 'string') this.gates.subjects.clear()
    else this.gates.delete(which.subject, which.scope)
  }

  private remember(
    { gates, charges }: Group,
    { mark, snapshots, isUnmarked }: SharedOutcome,
  ): void {
    const seenAt = this.clock.now()
    this.latest = seenAt
    this.isUnmarked = isUnmarked === true && gates.length > 0
    gates.slice(0, mark && mark.gate + 1).forEach(({ subject, scope }, index) => {
      this.gates.set(subject, scope, { seenAt, mark: index === mark?.gate ? mark : undefined })
    })
    snapshots?.forEach((snapshot, index) => {
      const { subject, rate, min } = charges[index] as Charge
      // A slot may be freed at any moment, by any process.
      if (rate.kind === Kind.Lease) return
      this.counters.set(subject, rate.id, { seenAt, rate, min, snapshot })
    })
  }

  private recallCharges(charges: readonly Charge[], now: number): Outcome | undefined {
    const readings: Reading[] = []
    let allowed = true
    for (const charge of charges) {
      const known = this.counters.get(charge.subject, charge.rate.id, now)
      if (known === undefined || !canJudge(known, charge)) return undefined
      const own: Reading[] = []
      if (!decideGroup([charge], [known.snapshot], Mode.Peek, serverNow(known, now), own)) {
        allowed = false
      }
      readings.push(own[0] as Reading)
    }
    return allowed ? undefined : { allowed, readings, mark: undefined }
  }

  /** Keeps known counters in step with what this process charges. */
  private follow(charges: readonly Charge[], readings: readonly Reading[]): void {
    const now = this.clock.now()
    charges.forEach(({ subject, rate }, index) => {
      const known = this.counters.get(subject, rate.id, now)
      const { charged, available } = readings[index] as Reading
      if (known === undefined || charged === 0) return
      const { snapshot } = known
      if (snapshot.blurred > 0) snapshot.blurred += charged
      const own = adjust(snapshot, rate, 0, 0, charged, serverNow(known, now))
      if (own.available < available) this.counters.delete(subject, rate.id)
    })
  }
}

function serverNow({ snapshot, seenAt }: KnownCounter, now: number): number {
  return snapshot.now + (now - seenAt)
}

function canJudge({ rate, min, snapshot }: KnownCounter, charge: Charge): boolean {
  // A log's answer is exact while it has room for the cost beside the entries that are blurred.
  const isSharp = snapshot.blurred === 0 || charge.min <= rate.limit - snapshot.blurred
  return isSharp && charge.min >= min && isSameCounter(rate, charge.rate)
}

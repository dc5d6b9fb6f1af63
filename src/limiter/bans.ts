import { Kind, Mode, type Reading } from '../algorithms/types.js'
import type { Gate, Outcome, Target } from '../stores/store.js'
import { DAY, type Duration, duration, MAX_DURATION, MINUTE } from '../support/duration.js'
import { andThen, type MaybePromise } from '../support/maybe-promise.js'
import { checkOptions, wholeNumber } from '../support/options.js'
import type { Claim, Claimant } from './claim.js'
import { labelOf } from './key.js'
import { compileLimit, type Limit } from './limit.js'
import { parseLimit } from './parse-limit.js'

export interface BanOptions {
  /** How many refusals earn a ban. */
  after: number
  /** How long the first ban lasts. Each repeat doubles it. */
  for: Duration
  /** The longest ban. Default: a day, or `for` if that is longer. */
  max?: Duration
  /** The time in which the refusals must fall. Default: the limiter's longest window. */
  within?: Duration
}

const MOST_STRIKES = 100_000
/** Doubling even a millisecond this often passes any `max`. */
const OFFENCES_KEPT = 48

function logOf(limiter: string, name: string, limit: number, window: number): Limit {
  // Users cannot give this `per`, so these counters are the ban's own.
  const parsed = { ...parseLimit({ name, limit, window }, ['ban']), per: '*' }
  return compileLimit(limiter, parsed, Kind.SlidingLog)
}

/** Counts a limiter's refusals, and marks a key as banned when it has had too many. */
export class Bans {
  private readonly firstMs: number
  private readonly maxMs: number
  private readonly strikes: Limit
  private readonly offences: Limit

  constructor(limiter: string, options: BanOptions, limits: readonly Limit[]) {
    checkOptions(options, ['after', 'for', 'max', 'within'], ['ban'])
    const after = wholeNumber(options.after, ['ban', 'after'], 1, MOST_STRIKES)
    const windows = limits.map((it) => (it.kind === Kind.Lease ? MINUTE : it.window))
    const within = duration(options.within ?? Math.max(1, ...windows), ['ban', 'within'])
    this.firstMs = duration(options.for, ['ban', 'for'])
    this.maxMs = duration(options.max ?? Math.max(DAY, this.firstMs), ['ban', 'max'], this.firstMs)
    // Long enough to hold as many bans at `max` as it takes to reach it, so that a steady
    // offender stays there.
    const bansToMax = Math.ceil(Math.log2(this.maxMs / this.firstMs)) + 1
    const memory = Math.min(MAX_DURATION, Math.max(DAY, bansToMax * (this.maxMs + within)))
    this.strikes = logOf(limiter, 'strikes', after, within)
    this.offences = logOf(limiter, 'offences', OFFENCES_KEPT, memory)
  }

  /** The counts that `reset` and `unblock` clear. */
  targets(subject: string): Target[] {
    return [this.strikes, this.offences].map((rate) => ({ rate, subject }))
  }

  /** Counts one refusal. Resolves to the length of the ban that it earned, or 0. */
  strike(claim: Claim): MaybePromise<number> {
    const gate = claim.gates[0] as Gate
    return andThen(count(claim.by, this.strikes, gate), ({ allowed, readings }) => {
      // Exactly one refusal takes the last strike, however many processes are counting.
      const isLast = allowed && (readings[0] as Reading).available === 0
      return isLast ? this.ban(claim, gate) : 0
    })
  }

  private ban({ by, key }: Claim, gate: Gate): MaybePromise<number> {
    return andThen(count(by, this.offences, gate), ({ readings: [reading] }) => {
      if (reading === undefined) return 0
      const offence = OFFENCES_KEPT - reading.available
      const forMs = Math.min(this.maxMs, this.firstMs * 2 ** (offence - 1))
      const mark = { kind: 'ban', forMs, label: labelOf(key, by.store) } as const
      return andThen(by.store.setMark(gate, mark), (isSet) => {
        if (isSet) by.events.emit('ban', { limiter: by.name, key, forMs, offence })
        const cleared = by.store.reset([{ rate: this.strikes, subject: gate.subject }])
        return andThen(cleared, () => (isSet ? forMs : 0))
      })
    })
  }
}

/** Behind the gate, so that refusals still in flight when a ban falls do not count. */
function count({ store }: Claimant, rate: Limit, gate: Gate): MaybePromise<Outcome> {
  const charges = [{ rate, subject: gate.subject, cost: 1, min: 1 }]
  return store.apply({ mode: Mode.Take, charges, gates: [gate] })
}

// Shows the fleet's counts to the algorithms as ordinary counters, and records what they charge.
import { inspect, spend } from '../../algorithms/counter.js'
import { decideGroup } from '../../algorithms/group.js'
import { algorithmOf } from '../../algorithms/kinds.js'
import { catchUp, fits } from '../../algorithms/take.js'
import { Kind, Mode, type Reading, type State } from '../../algorithms/types.js'
import { DAY } from '../../support/duration.js'
import { type Fingerprint, fingerprint, type HashKey } from '../fingerprint.js'
import type { Adjustment, Charge, Counter, Restrictions } from '../store.js'
import { Count } from './count.js'
import type { Ledger } from './ledger.js'

export const RESTRICTIONS: Restrictions = {
  kinds: [Kind.SlidingWindow, Kind.FixedWindow, Kind.Calendar],
  reason:
    'a gossip store can only add up what each node has used, in window counters and calendar ' +
    'quotas; buckets, logs, concurrency, bans, blocks and resets need one order of events, ' +
    'as Redis gives',
}

/** A counter as the fleet has used it, and where it is kept. */
class View implements State {
  at = 0
  used = 0
  carry = 0
  entries = undefined

  high = 0
  low = 0
  end = 0
  limit = 0
  isNew = false
  count: Count | undefined = undefined
}

/** A real month, or a day on which the clocks change, is longer than its nominal window. */
const CALENDAR_EXCESS = 2 * DAY

const expiryOf = (rate: Counter, end: number): number =>
  rate.kind === Kind.SlidingWindow ? end + rate.window : end

export class Counters {
  private readonly hash: Fingerprint = new Int32Array(2)
  /** Reused by every decision, which is safe because nothing interrupts one. */
  private readonly views: View[] = [new View()]

  constructor(
    private readonly ledger: Ledger,
    private readonly key: HashKey,
  ) {}

  /** Fills `readings`, and returns whether every charge fitted. */
  decide(charges: readonly Charge[], mode: Mode, now: number, readings: Reading[]): boolean {
    const { views } = this
    while (views.length < charges.length) views.push(new View())
    let newKeys = 0
    charges.forEach(({ rate, subject }, index) => {
      if (this.load(views[index] as View, rate, subject, now, newKeys).isNew) newKeys += 1
    })
    const allowed = decideGroup(charges, views, mode, now, readings)
    charges.forEach(({ rate }, index) => {
      const view = views[index] as View
      // Making room for a later key may have evicted this one.
      if (newKeys > 0) view.count = undefined
      this.save(view, rate, (readings[index] as Reading).charged)
    })
    return allowed
  }

  takeOne(rate: Counter, subject: string, cost: number, now: number): Reading {
    const view = this.load(this.views[0] as View, rate, subject, now, 0)
    if (!fits(rate, catchUp(algorithmOf(rate.kind), view, rate, now), cost))
      return inspect(view, rate, cost, now)
    this.save(view, rate, cost)
    return spend(view, rate, cost, Mode.Take, now)
  }

  /** The charge may be another node's, and not heard of yet, so a refund is recorded whole. */
  adjust({ rate, subject, refund, stamp, charge }: Adjustment, now: number): Reading {
    const view = this.load(this.views[0] as View, rate, subject, now, 0)
    if (refund > 0 && expiryOf(rate, stamp) > view.at) {
      this.ledger.record(this.countOf(view, rate, stamp), 0, refund)
      this.read(view, rate, now)
    }
    this.save(view, rate, charge)
    return spend(view, rate, charge, Mode.Reserve, now)
  }

  private load(view: View, rate: Counter, subject: string, now: number, pending: number): View {
    const { hash, key } = this
    fingerprint(subject, key[0] ^ rate.saltHigh, key[1] ^ rate.saltLow, hash)
    view.high = hash[0] as number
    view.low = hash[1] as number
    view.limit = rate.limit
    this.read(view, rate, now)
    if (view.isNew && !this.ledger.hasRoom(pending, now)) {
      // Keys that find no room share one count for each limit. As if exhausted, it is never evicted.
      view.limit = 0
      view.high = rate.saltHigh | 0
      view.low = rate.saltLow | 0
      this.read(view, rate, now)
    }
    return view
  }

  private read(view: View, rate: Counter, now: number): void {
    const { high, low } = view
    const chain = this.ledger.chainOf(high)
    view.isNew = chain === undefined
    view.at = now
    for (let count = chain; count !== undefined; count = count.next) {
      if (count.low === low && count.changedAt > view.at) view.at = count.changedAt
    }
    const end = currentEnd(view, rate, chain)
    const isSliding = rate.kind === Kind.SlidingWindow
    view.end = end
    view.count = undefined
    view.carry = isSliding ? 0 : end
    for (let count = chain; count !== undefined; count = count.next) {
      if (count.low !== low || count.high !== high) continue
      if (count.end === end) view.count = count
      else if (isSliding && count.end === end - rate.window) view.carry = Math.max(0, count.used)
    }
    view.used = Math.max(0, view.count?.used ?? 0)
  }

  private save(view: View, rate: Counter, charged: number): void {
    if (charged === 0) return
    const count = view.count ?? this.countOf(view, rate, view.end)
    count.changedAt = view.at
    count.limit = view.limit
    this.ledger.record(count, charged, 0)
  }

  private countOf({ high, low, limit, at }: View, rate: Counter, end: number): Count {
    const { ledger } = this
    const known = ledger.find(high, low, end)
    return known ?? ledger.open(new Count(high, low, end, expiryOf(rate, end), limit), at)
  }
}

/** When the window that holds `view.at` ends. Leaves `view` blank. */
function currentEnd(view: View, rate: Counter, chain: Count | undefined): number {
  view.used = 0
  if (rate.kind === Kind.SlidingWindow) return algorithmOf(rate.kind).stamp(view, rate)
  if (!RESTRICTIONS.kinds.includes(rate.kind)) {
    throw new TypeError(`this limit is not available, because ${RESTRICTIONS.reason}`)
  }
  catchUp(algorithmOf(rate.kind), view, rate, view.at)
  return rate.kind === Kind.Calendar ? (runningEnd(view, rate, chain) ?? view.carry) : view.carry
}

/** A period that has begun runs to its own end, even if the billing day changes meanwhile. */
function runningEnd(
  { at, low }: View,
  rate: Counter,
  chain: Count | undefined,
): number | undefined {
  let earliest = Infinity
  for (let count = chain; count !== undefined; count = count.next) {
    if (count.low === low && count.used > 0 && count.end > at)
      earliest = Math.min(earliest, count.end)
  }
  return earliest <= at + rate.window + CALENDAR_EXCESS ? earliest : undefined
}

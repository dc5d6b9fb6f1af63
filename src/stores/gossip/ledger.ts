import { randomInt } from 'node:crypto'
import { Count, type Total } from './count.js'

/** On average. It bounds what restarts and large fleets add to `maxKeys`. */
const TOTALS_PER_KEY = 16
/** Two count at once, and clocks that disagree add a few. */
const MOST_WINDOWS = 8
/** Evicting looks at this many keys, and drops a share of them at once. */
const EVICTION_SAMPLE = 64
const EVICTED_SHARE = 1 / 8

/** Small integers are the keys that a `Map` finds fastest. */
const bucketOf = (high: number): number => high >> 1

/** Every count that a node knows of, in bounded memory. */
export class Ledger {
  /** New at each start, so that totals never have to begin again from zero under one name. */
  readonly origin: number = randomInt(1, 2 ** 48)

  private readonly buckets = new Map<number, Count>()
  /** In the order of their first change. Those that were dropped since are no longer `isUnsent`. */
  private unsent: Count[] = []
  private cursor = this.buckets.values()
  private totals = 0

  constructor(
    private readonly maxKeys: number,
    private readonly onOverflow: () => void,
  ) {}

  get size(): number {
    return this.buckets.size
  }

  /** The first of a chain that holds every window of a key. Other keys may be on it too. */
  chainOf(high: number): Count | undefined {
    return this.buckets.get(bucketOf(high))
  }

  find(high: number, low: number, end: number): Count | undefined {
    let count = this.chainOf(high)
    while (count && (count.end !== end || count.low !== low || count.high !== high)) {
      count = count.next
    }
    return count
  }

  /** Whether `pending` new keys and one more fit, after an eviction if need be. */
  hasRoom(pending: number, now: number): boolean {
    if (this.size + pending < this.maxKeys || this.evict(now)) return true
    this.onOverflow()
    return false
  }

  open(count: Count, now: number): Count {
    count.next = this.withoutExpired(this.chainOf(count.high), now)
    this.buckets.set(bucketOf(count.high), count)
    this.totals += 1
    return count
  }

  /** Adds to this node's own totals. */
  record(count: Count, charged: number, refunded: number): void {
    count.charged += charged
    count.refunded += refunded
    count.used += charged - refunded
    if (count.isUnsent) return
    count.isUnsent = true
    this.unsent.push(count)
    if (this.unsent.length > 2 * this.totals) this.unsent = this.unsent.filter((it) => it.isUnsent)
  }

  merge(total: Total, now: number): void {
    const { high, low, end, expiresAt } = total
    if (expiresAt <= now || total.origin === this.origin) return
    if (this.totals >= this.maxKeys * TOTALS_PER_KEY && !this.evict(now)) {
      this.onOverflow()
      return
    }
    let count = this.find(high, low, end)
    if (count === undefined) {
      const chain = this.chainOf(high)
      const fits = chain
        ? sumOver(this.prune(chain, now), () => 1) < MOST_WINDOWS
        : this.hasRoom(0, now)
      if (!fits) return
      count = this.open(new Count(high, low, end, expiresAt, total.limit), now)
    }
    this.totals -= count.size
    count.merge(total)
    this.totals += count.size
  }

  /** Up to `most` of this node's totals that have changed, those that changed first. */
  takeUnsent(most: number): Total[] {
    const counts = this.unsent.splice(0, most).filter((count) => count.isUnsent)
    for (const count of counts) count.isUnsent = false
    return counts.map((count) => count.ownTotal(this.origin))
  }

  /** Every total of the keys that are here now, to be read a little at a time. */
  *everything(): Generator<Total, void> {
    let left = this.size
    for (const chain of this.buckets.values()) {
      if (left-- === 0) return
      for (let count: Count | undefined = chain; count !== undefined; count = count.next) {
        yield* count.allTotals(this.origin)
      }
    }
  }

  /** Drops the expired counts among the next `keys` keys. */
  sweep(keys: number, now: number): void {
    for (let left = Math.min(keys, this.size); left > 0; left--) this.prune(this.nextChain(), now)
  }

  /** Frees the expired keys of a sample, else its least used, and never an exhausted one. */
  private evict(now: number): boolean {
    const before = this.size
    const sampled = Math.min(EVICTION_SAMPLE, before)
    const candidates: { chain: Count; share: number }[] = []
    for (let left = sampled; left > 0; left--) {
      const chain = this.prune(this.nextChain(), now)
      if (chain === undefined) return true
      const share = sumOver(chain, shareOfLimit)
      if (share < 1) candidates.push({ chain, share })
    }
    candidates.sort((a, b) => a.share - b.share)
    const victims = candidates.slice(0, Math.ceil(sampled * EVICTED_SHARE))
    for (const { chain } of victims) this.prune(chain, Infinity)
    return this.size < before
  }

  /** Goes round the table, which must not be empty. */
  private nextChain(): Count {
    const { value } = this.cursor.next()
    if (value !== undefined) return value
    this.cursor = this.buckets.values()
    return this.cursor.next().value as Count
  }

  /** Drops the counts of a chain that have expired by `time`, and returns what is left of it. */
  private prune(chain: Count, time: number): Count | undefined {
    const rest = this.withoutExpired(chain, time)
    if (rest === undefined) this.buckets.delete(bucketOf(chain.high))
    else if (rest !== chain) this.buckets.set(bucketOf(chain.high), rest)
    return rest
  }

  private withoutExpired(count: Count | undefined, time: number): Count | undefined {
    if (count === undefined) return undefined
    count.next = this.withoutExpired(count.next, time)
    if (count.expiresAt > time) return count
    this.totals -= count.size
    count.isUnsent = false
    return count.next
  }
}

const shareOfLimit = (count: Count): number => count.used / count.limit

function sumOver(chain: Count | undefined, measure: (count: Count) => number): number {
  return chain === undefined ? 0 : measure(chain) + sumOver(chain.next, measure)
}

import { keepsEntries } from '../../algorithms/kinds.js'
import { expirySecond } from '../../algorithms/take.js'
import { Kind, type Reading, type Sequence, type State } from '../../algorithms/types.js'
import { type Fingerprint, fingerprint, type HashKey } from '../fingerprint.js'
import type { Counter } from '../store.js'
import { LeaseRing, Ring } from './ring.js'
import { ABSENT, PINNED, Shard, type Slot } from './shard.js'

/** A shard splits at this size. Fewer and larger ones are kinder to the processor's cache. */
const KEYS_PER_SHARD = 16_384
/** Evicting scans a shard, so it drops this share at a time. */
const EVICTED_SHARE = 1 / 16

const NO_SHARD = new Shard()

/** A working copy of one counter, and the slot that it came from. */
export class Cell implements State {
  at = 0
  used = 0
  carry = 0
  entries: Sequence | undefined = undefined

  shard: Shard = NO_SHARD
  high = 0
  low = 0
  offset = ABSENT
  version = 0

  /** `previous` is the cell that a decision loads before this one. */
  constructor(readonly previous?: Cell) {}
}

function fullnessOf(rate: Counter, reading: Reading): number {
  // A forgotten lease would let its slot be taken twice.
  if (reading.available < 1 || rate.kind === Kind.Lease) return PINNED
  return Math.max(0, ((1 - reading.available / rate.capacity) * (PINNED - 1)) | 0)
}

/** Every counter of a memory store, in shards small enough that no resize or sweep is a pause. */
export class CounterTable {
  /** Grows with every write, so that a state file can tell when it is out of date. */
  changes = 0
  readonly shards: Shard[] = [new Shard()]
  /** The shard for each value of a fingerprint's lowest bits. Its length is a power of two. */
  private directory: Shard[] = [...this.shards]
  /** One slot for each counter, shared by the keys that found no room. */
  readonly overflow = new Shard()
  private readonly hash: Fingerprint = new Int32Array(2)
  private key: Int32Array | undefined = undefined
  private count = 0
  /** Shards that had nothing to evict, since the second `barrenSecond` began. */
  private readonly barren = new Set<Shard>()
  private barrenSecond = 0

  constructor(
    readonly maxKeys: number,
    private readonly makeKey: () => HashKey,
    private readonly onFull: Record<'evicted' | 'shared', (now: number) => void>,
  ) {}

  get size(): number {
    return this.count
  }

  /** Fills `cell` with a counter's state. */
  load(cell: Cell, rate: Counter, subject: string, now: number): void {
    this.locate(cell, rate, subject)
    if (cell.offset === ABSENT) this.loadNew(cell, rate, now)
    else if (!cell.shard.read(cell.offset, cell, now)) blank(cell, rate, now)
  }

  /** Writes back a loaded cell, which `reading` describes. */
  save(cell: Cell, rate: Counter, reading: Reading, now: number): void {
    this.changes += 1
    if (cell.version !== cell.shard.version) this.relocate(cell)
    if (reading.resetMs === 0) {
      this.free(cell.shard, cell.offset)
      return
    }
    if (cell.offset === ABSENT) this.insert(cell, now)
    cell.shard.write(
      cell.offset,
      cell,
      expirySecond(reading.resetMs, now),
      fullnessOf(rate, reading),
    )
  }

  delete(rate: Counter, subject: string): void {
    const cell = new Cell()
    this.locate(cell, rate, subject)
    this.free(cell.shard, cell.offset)
    this.changes += 1
  }

  /** Sizes an empty table for `restore`. Slots come in hash order, and would pile up as it grew. */
  reserve(keys: number): void {
    while (keys / this.shards.length > KEYS_PER_SHARD) {
      for (const shard of [...this.shards]) this.split(shard)
    }
    for (const shard of this.shards) shard.resize(keys / this.shards.length)
  }

  restore(slot: Slot, now: number, shard: Shard = this.shardOf(slot.low)): void {
    const before = shard.count
    const found = shard.find(slot.high, slot.low)
    const offset = found === ABSENT ? shard.insert(slot.high, slot.low, now) : found
    shard.write(offset, slot, slot.expirySecond, slot.fullness)
    this.recount(shard, before)
  }

  private locate(cell: Cell, rate: Counter, subject: string): void {
    this.key ??= Int32Array.from(this.makeKey())
    const { hash, key } = this
    fingerprint(
      subject,
      (key[0] as number) ^ rate.saltHigh,
      (key[1] as number) ^ rate.saltLow,
      hash,
    )
    const low = hash[1] as number
    point(cell, this.shardOf(low), hash[0] as number, low)
  }

  private shardOf(low: number): Shard {
    return this.directory[low & (this.directory.length - 1)] as Shard
  }

  private relocate(cell: Cell): void {
    const shard = cell.shard === this.overflow ? cell.shard : this.shardOf(cell.low)
    point(cell, shard, cell.high, cell.low)
  }

  private insert(cell: Cell, now: number): void {
    if (cell.shard.count >= KEYS_PER_SHARD && cell.shard !== this.overflow) {
      this.split(cell.shard)
      this.relocate(cell)
    }
    const before = cell.shard.count
    cell.offset = cell.shard.insert(cell.high, cell.low, now)
    this.recount(cell.shard, before)
  }

  private split(shard: Shard): void {
    const sibling = shard.split()
    const stride = 2 ** sibling.depth
    if (stride > this.directory.length) this.directory = [...this.directory, ...this.directory]
    for (let index = sibling.prefix; index < this.directory.length; index += stride) {
      this.directory[index] = sibling
    }
    this.shards.push(sibling)
  }

  private loadNew(cell: Cell, rate: Counter, now: number): void {
    blank(cell, rate, now)
    while (this.count + this.newKeysBefore(cell) >= this.maxKeys) {
      if (this.makeRoom(now)) continue
      this.onFull.shared(now)
      point(cell, this.overflow, rate.saltHigh, rate.saltLow)
      if (cell.offset !== ABSENT) this.overflow.read(cell.offset, cell, now)
      return
    }
  }

  /** The decision's earlier cells that need a slot. Making room may have taken theirs. */
  private newKeysBefore(cell: Cell): number {
    let count = 0
    for (let earlier = cell.previous; earlier !== undefined; earlier = earlier.previous) {
      if (earlier.version !== earlier.shard.version) this.relocate(earlier)
      if (earlier.offset === ABSENT && earlier.shard !== this.overflow) count += 1
    }
    return count
  }

  private free(shard: Shard, offset: number): void {
    if (offset === ABSENT) return
    shard.delete(offset)
    this.recount(shard, shard.count + 1)
  }

  private recount(shard: Shard, before: number): void {
    if (shard !== this.overflow) this.count += shard.count - before
  }

  /** Frees expired keys if there are any, else the least used. Returns whether any went. */
  private makeRoom(now: number): boolean {
    const second = Math.floor(now / 1000)
    if (second !== this.barrenSecond) {
      this.barren.clear()
      this.barrenSecond = second
    }
    if (this.barren.size === this.shards.length) return false

    const stale = this.shards.find((shard) => shard.earliestExpiry <= second)
    if (stale !== undefined && this.shrink(stale, () => stale.dropExpired(now))) return true

    // One scan a call at most, so that a table full of pinned keys causes no pause either.
    const candidates = this.shards.filter((it) => !this.barren.has(it))
    // Relieving the most loaded shard keeps every one from having to grow.
    const shard = candidates.reduce((most, it) => (it.load > most.load ? it : most))
    const evicted = this.shrink(shard, () => shard.evict(Math.ceil(shard.count * EVICTED_SHARE)))
    if (evicted) this.onFull.evicted(now)
    else this.barren.add(shard)
    return evicted
  }

  private shrink(shard: Shard, drop: () => void): boolean {
    const before = shard.count
    drop()
    this.recount(shard, before)
    return shard.count < before
  }
}

function blank(cell: Cell, rate: Counter, now: number): void {
  cell.at = now
  cell.used = 0
  cell.carry = 0
  cell.entries = keepsEntries(rate.kind) ? ringFor(rate.kind) : undefined
}

function ringFor(kind: Kind): Ring {
  return kind === Kind.Lease ? new LeaseRing() : new Ring()
}

function point(cell: Cell, shard: Shard, high: number, low: number): void {
  cell.shard = shard
  cell.high = high === 0 ? 1 : high
  cell.low = low
  cell.offset = shard.find(cell.high, low)
  cell.version = shard.version
}

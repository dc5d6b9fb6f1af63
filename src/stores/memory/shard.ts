import type { Sequence, State } from '../../algorithms/types.js'

// A slot's fields, by byte offset. FLAGS holds its fullness, and whether it has entries.
const HIGH = 0
const LOW = 4
const EXPIRY = 8
const AT = 12
const USED = 20
const CARRY = 28
const FLAGS = 36
const SLOT_BYTES = 37

const HAS_ENTRIES = 0x80
/** The fullness of a counter that must not be evicted. Others range from 0 to one below it. */
export const PINNED = 0x7f

/** Expiry seconds are 32 bits; the last value stands for any later time. */
const NEVER = 0xffffffff

// Tables stay between these loads while they grow, which is 46 to 58 bytes a key.
const MAX_LOAD = 0.8
const LOAD_AFTER_RESIZE = 0.64
/** Spare slots keep probes short in small tables, where they cost next to nothing. */
const SPARE_SLOTS = 256

export const ABSENT = -1

/** All that a slot holds. */
export interface Slot extends State {
  high: number
  low: number
  expirySecond: number
  fullness: number
}

export function blankSlot(): Slot {
  const state = { at: 0, used: 0, carry: 0, entries: undefined }
  return { high: 0, low: 0, expirySecond: 0, fullness: 0, ...state }
}

export function hasExpired(expirySecond: number, now: number): boolean {
  return expirySecond * 1000 <= now && expirySecond !== NEVER
}

const EMPTY_TABLE = new DataView(new ArrayBuffer(SLOT_BYTES))

/** An open-addressed hash table of counters in one buffer: no object or string for each key. */
export class Shard {
  count = 0
  /** No slot expires before this second. */
  earliestExpiry = NEVER
  /** Changes whenever slots move, which makes offsets stale. */
  version = 0

  private view: DataView = EMPTY_TABLE
  private slots = 1
  /** The entries of logs and leases. Such a slot keeps its index here in CARRY. */
  private readonly sequences: (Sequence | undefined)[] = []
  private readonly freeSequences: number[] = []

  /** The shard holds the fingerprints whose lowest `depth` bits are `prefix`. */
  constructor(
    public depth = 0,
    readonly prefix = 0,
  ) {}

  get load(): number {
    return this.count / this.slots
  }

  /** The offset of a fingerprint's slot, or `ABSENT`. `high` is never 0, which marks a free slot. */
  find(high: number, low: number): number {
    const { view } = this
    for (let offset = this.home(high); ; offset = this.next(offset)) {
      const stored = view.getInt32(offset + HIGH, true)
      if (stored === high && view.getInt32(offset + LOW, true) === low) return offset
      if (stored === 0) return ABSENT
    }
  }

  /** Copies a slot into `state`. Returns false, and copies nothing, if it has expired. */
  read(offset: number, state: State, now: number): boolean {
    const { view } = this
    if (this.isExpired(offset, now)) return false
    state.at = view.getFloat64(offset + AT, true)
    state.used = view.getFloat64(offset + USED, true)
    state.carry = view.getFloat64(offset + CARRY, true)
    state.entries = this.hasEntries(offset) ? this.sequences[state.carry] : undefined
    return true
  }

  write(offset: number, state: State, expirySecond: number, fullness: number): void {
    const { view } = this
    const expiry = Math.min(expirySecond, NEVER)
    view.setUint32(offset + EXPIRY, expiry, true)
    view.setFloat64(offset + AT, state.at, true)
    view.setFloat64(offset + USED, state.used, true)
    if (state.entries === undefined) {
      view.setFloat64(offset + CARRY, state.carry, true)
      view.setUint8(offset + FLAGS, fullness)
    } else {
      this.writeEntries(offset, state.entries, fullness)
    }
    if (expiry < this.earliestExpiry) this.earliestExpiry = expiry
  }

  /** Claims a slot for a fingerprint that is absent. The caller writes it at once. */
  insert(high: number, low: number, now: number): number {
    if (this.count + 1 > this.slots * MAX_LOAD) {
      this.dropExpired(now)
      this.resize(this.count)
    }
    const offset = this.firstFree(high)
    this.view.setInt32(offset + HIGH, high, true)
    this.view.setInt32(offset + LOW, low, true)
    this.view.setUint8(offset + FLAGS, 0)
    this.count += 1
    return offset
  }

  /** Frees a slot, and moves later ones back so that no probe ends early at the gap. */
  delete(offset: number): void {
    const { view } = this
    if (this.hasEntries(offset)) this.releaseSequence(view.getFloat64(offset + CARRY, true))
    let gap = offset
    for (let probe = this.next(gap); ; probe = this.next(probe)) {
      const high = view.getInt32(probe + HIGH, true)
      if (high === 0) break
      if (this.distance(this.home(high), probe) >= this.distance(gap, probe)) {
        copySlot(view, probe, view, gap)
        gap = probe
      }
    }
    view.setInt32(gap + HIGH, 0, true)
    this.count -= 1
    this.version += 1
  }

  dropExpired(now: number): void {
    if (this.earliestExpiry * 1000 > now) return
    let earliest = NEVER
    this.deleteWhere((offset) => {
      if (this.isExpired(offset, now)) return true
      earliest = Math.min(earliest, this.view.getUint32(offset + EXPIRY, true))
      return false
    })
    this.earliestExpiry = earliest
  }

  /** Drops up to `wanted` of the least full slots, and never a pinned one. */
  evict(wanted: number): void {
    const counts = new Int32Array(PINNED + 1)
    for (let offset = 0; offset < this.slots * SLOT_BYTES; offset += SLOT_BYTES) {
      if (this.isTaken(offset)) (counts[this.fullness(offset)] as number)++
    }
    let cut = 0
    let wantedAtCut = wanted
    while (cut < PINNED - 1 && wantedAtCut > (counts[cut] as number)) {
      wantedAtCut -= counts[cut++] as number
    }
    // Ties go evenly over the table: emptying one stretch would leave the rest to clog.
    const ties = counts[cut] as number
    let credit = 0
    this.deleteWhere((offset) => {
      const fullness = this.fullness(offset)
      if (fullness !== cut) return fullness < cut
      credit += wantedAtCut
      if (credit < ties) return false
      credit -= ties
      return true
    })
  }

  /** Moves half of the fingerprints, those with the next bit set, to a new shard. */
  split(): Shard {
    const bit = 1 << this.depth
    this.depth += 1
    const sibling = new Shard(this.depth, this.prefix | bit)
    sibling.resize(this.count)
    sibling.earliestExpiry = this.earliestExpiry
    const { view } = this
    for (let offset = 0; offset < view.byteLength; offset += SLOT_BYTES) {
      if (!this.isTaken(offset) || (view.getInt32(offset + LOW, true) & bit) === 0) continue
      const moved = sibling.firstFree(view.getInt32(offset + HIGH, true))
      copySlot(view, offset, sibling.view, moved)
      if (this.hasEntries(offset)) {
        const index = view.getFloat64(offset + CARRY, true)
        const newIndex = sibling.sequences.push(this.sequences[index]) - 1
        sibling.view.setFloat64(moved + CARRY, newIndex, true)
        this.releaseSequence(index)
      }
      // This leaves gaps in probes, which the resize below closes.
      view.setInt32(offset + HIGH, 0, true)
      sibling.count += 1
    }
    this.count -= sibling.count
    for (const half of [this, sibling]) half.resize(half.count)
    return sibling
  }

  /** Calls `visit` with each slot that has not expired, in one object that it reuses. */
  scan(now: number, visit: (slot: Slot) => void): void {
    const { view } = this
    const slot = blankSlot()
    for (let offset = 0; offset < view.byteLength; offset += SLOT_BYTES) {
      if (!this.isTaken(offset) || !this.read(offset, slot, now)) continue
      slot.high = view.getInt32(offset + HIGH, true)
      slot.low = view.getInt32(offset + LOW, true)
      slot.expirySecond = view.getUint32(offset + EXPIRY, true)
      slot.fullness = this.fullness(offset)
      visit(slot)
    }
  }

  private deleteWhere(doomed: (offset: number) => boolean): void {
    for (let offset = 0; offset < this.slots * SLOT_BYTES; offset += SLOT_BYTES) {
      while (this.isTaken(offset) && doomed(offset)) this.delete(offset)
    }
  }

  resize(count: number): void {
    const old = this.view
    const oldBytes = this.slots * SLOT_BYTES
    this.slots = Math.ceil(count / LOAD_AFTER_RESIZE) + SPARE_SLOTS
    this.view = new DataView(new ArrayBuffer(this.slots * SLOT_BYTES))
    for (let offset = 0; offset < oldBytes; offset += SLOT_BYTES) {
      const high = old.getInt32(offset + HIGH, true)
      if (high !== 0) copySlot(old, offset, this.view, this.firstFree(high))
    }
    this.version += 1
  }

  private home(high: number): number {
    return (((high >>> 0) * this.slots * 2 ** -32) | 0) * SLOT_BYTES
  }

  private next(offset: number): number {
    const following = offset + SLOT_BYTES
    return following === this.slots * SLOT_BYTES ? 0 : following
  }

  private distance(from: number, to: number): number {
    return to >= from ? to - from : to - from + this.slots * SLOT_BYTES
  }

  private firstFree(high: number): number {
    let offset = this.home(high)
    while (this.isTaken(offset)) offset = this.next(offset)
    return offset
  }

  private isTaken(offset: number): boolean {
    return this.view.getInt32(offset + HIGH, true) !== 0
  }

  private isExpired(offset: number, now: number): boolean {
    return hasExpired(this.view.getUint32(offset + EXPIRY, true), now)
  }

  private fullness(offset: number): number {
    return this.view.getUint8(offset + FLAGS) & PINNED
  }

  private hasEntries(offset: number): boolean {
    return (this.view.getUint8(offset + FLAGS) & HAS_ENTRIES) !== 0
  }

  private writeEntries(offset: number, entries: Sequence, fullness: number): void {
    const index = this.hasEntries(offset)
      ? this.view.getFloat64(offset + CARRY, true)
      : (this.freeSequences.pop() ?? this.sequences.length)
    this.sequences[index] = entries
    this.view.setFloat64(offset + CARRY, index, true)
    this.view.setUint8(offset + FLAGS, fullness | HAS_ENTRIES)
  }

  private releaseSequence(index: number): void {
    this.sequences[index] = undefined
    this.freeSequences.push(index)
  }
}

function copySlot(from: DataView, fromOffset: number, to: DataView, toOffset: number): void {
  for (let byte = 0; byte < FLAGS; byte += 4) {
    to.setInt32(toOffset + byte, from.getInt32(fromOffset + byte, true), true)
  }
  to.setUint8(toOffset + FLAGS, from.getUint8(fromOffset + FLAGS))
}

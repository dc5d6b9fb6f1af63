// Counters as a state file holds them. The layout is the file's own, so a shard's may change.
import { LeaseRing, Ring } from '../ring.js'
import { blankSlot, PINNED, type Shard, type Slot } from '../shard.js'
import { UnreadableState, viewOf } from './blocks.js'

// A record's fields, by byte offset. A log has its number of entries in CARRY, and they follow.
const HIGH = 0
const LOW = 4
const EXPIRY = 8
const AT = 12
const USED = 20
const CARRY = 28
const FLAGS = 36
const RECORD_BYTES = 37
const ENTRY_BYTES = 16

const IS_LOG = 0x80

/** Encodes shards one after another into one buffer, so that saving leaves little garbage. */
export class RecordWriter {
  private view: DataView = new DataView(new ArrayBuffer(0))
  private length = 0

  /** The result is valid until the next call. Leases are left out: a restart ends their work. */
  encode(shard: Shard, now: number): Uint8Array {
    this.length = 0
    shard.scan(now, (slot) => {
      if (!(slot.entries instanceof LeaseRing)) this.add(slot)
    })
    return new Uint8Array(this.view.buffer, 0, this.length)
  }

  private add(slot: Slot): void {
    const pairs = (slot.entries as Ring | undefined)?.list()
    const offset = this.extend(RECORD_BYTES + ((pairs?.length ?? 0) / 2) * ENTRY_BYTES)
    const { view } = this
    view.setInt32(offset + HIGH, slot.high, true)
    view.setInt32(offset + LOW, slot.low, true)
    view.setUint32(offset + EXPIRY, slot.expirySecond, true)
    view.setFloat64(offset + AT, slot.at, true)
    view.setFloat64(offset + USED, slot.used, true)
    view.setFloat64(offset + CARRY, pairs === undefined ? slot.carry : pairs.length / 2, true)
    view.setUint8(offset + FLAGS, pairs === undefined ? slot.fullness : slot.fullness | IS_LOG)
    pairs?.forEach((value, index) => {
      view.setFloat64(offset + RECORD_BYTES + index * 8, value, true)
    })
  }

  /** Returns where the new bytes start. */
  private extend(bytes: number): number {
    const start = this.length
    this.length += bytes
    if (this.length > this.view.byteLength) {
      const larger = new Uint8Array(this.length * 2)
      larger.set(new Uint8Array(this.view.buffer))
      this.view = viewOf(larger)
    }
    return start
  }
}

function check(isSound: boolean): void {
  if (!isSound) throw new UnreadableState('is damaged: a counter makes no sense')
}

const isAmount = (value: number): boolean => value >= 0 && value < Infinity

function readLog(view: DataView, start: number, end: number): Ring {
  check(end <= view.byteLength)
  const log = new Ring()
  let previous = -1
  for (let offset = start; offset < end; offset += ENTRY_BYTES) {
    const time = view.getFloat64(offset, true)
    const weight = view.getFloat64(offset + 8, true)
    check(isAmount(time) && time > previous && isAmount(weight) && weight > 0)
    log.add(time, weight)
    previous = time
  }
  return log
}

/** Calls `visit` with each record of a block, in one object that it reuses. */
export function readRecords(bytes: Uint8Array, visit: (slot: Slot) => void): void {
  const view = viewOf(bytes)
  const slot = blankSlot()
  for (let offset = 0; offset < bytes.length; ) {
    check(offset + RECORD_BYTES <= bytes.length)
    const flags = view.getUint8(offset + FLAGS)
    slot.high = view.getInt32(offset + HIGH, true)
    slot.low = view.getInt32(offset + LOW, true)
    slot.expirySecond = view.getUint32(offset + EXPIRY, true)
    slot.at = view.getFloat64(offset + AT, true)
    slot.used = view.getFloat64(offset + USED, true)
    slot.carry = view.getFloat64(offset + CARRY, true)
    slot.fullness = flags & PINNED
    check(slot.high !== 0 && isAmount(slot.at) && isAmount(slot.used) && isAmount(slot.carry))
    check((flags & IS_LOG) === 0 || Number.isInteger(slot.carry))

    const start = offset + RECORD_BYTES
    offset = flags & IS_LOG ? start + slot.carry * ENTRY_BYTES : start
    slot.entries = flags & IS_LOG ? readLog(view, start, offset) : undefined
    visit(slot)
  }
}

// A record is one string that holds a subject's counters of one limiter, except logs and leases.
import { expiryText, now } from './batch.js'
import { type Cell, isLive } from './cell.js'
import { redis, struct } from './runtime.js'

type Slot = [id: number, expiry: number, at: number, used: number, carry: number]

const SLOT = '<ddddd'
const SLOT_BYTES = 40

/** Keys written together mostly expire together, and formatting a number is slow. */
const expiryTexts = new LuaMap<number, string>()

/** The live counters of a record, as a linked list. */
export function readRecord(bytes: string): Cell | undefined {
  let next: Cell | undefined
  for (const position of $range(1, bytes.length - SLOT_BYTES + 1, SLOT_BYTES)) {
    const [id, expiry, at, used, carry] = struct.unpack<Slot>(SLOT, bytes, position)
    if (isLive(expiry, at, used, carry, now)) {
      next = { at, used, carry, entries: undefined, id, expiry, next }
    }
  }
  return next
}

export function blankCell(id: number, next: Cell | undefined): Cell {
  return { at: now, used: 0, carry: 0, entries: undefined, id, expiry: 0, next }
}

/** `keptBytes` is the size of the stored record if its expiry still holds, else 0. */
export function writeRecord(key: string, first: Cell, keptBytes: number): void {
  let bytes = ''
  let latest = 0
  for (let cell: Cell | undefined = first; cell !== undefined; cell = cell.next) {
    const expiry = cell.expiry
    if (expiry > 0) bytes += struct.pack(SLOT, cell.id, expiry, cell.at, cell.used, cell.carry)
    if (expiry > latest) latest = expiry
  }
  if (latest === 0) {
    redis.call('DEL', key)
    return
  }
  // Writing in place takes a third of the time.
  if (bytes.length === keptBytes) {
    redis.call('SETRANGE', key, '0', bytes)
    return
  }
  let expiresAt = expiryTexts.get(latest)
  if (expiresAt === undefined) {
    expiresAt = expiryText(latest * 1000)
    expiryTexts.set(latest, expiresAt)
  }
  redis.call('SET', key, bytes, 'PXAT', expiresAt)
}

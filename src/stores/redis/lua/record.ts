// A record is one string that holds a subject's counters of one limiter, except logs and leases.
// Each is read once, and written once at the end if it changed.
import { expiryText, now, request } from './batch.js'
import { type Cell, isLive } from './cell.js'
import { KEYS, redis, struct } from './runtime.js'

type Slot = [id: number, expiry: number, at: number, used: number, carry: number]

const SLOT = '<ddddd'
const SLOT_BYTES = 40
const FEW_KEYS = 16

/** A small call has time to set every expiry again, which heals a key that lost its own. */
const setsEveryExpiry = KEYS.length <= FEW_KEYS || request.now !== undefined
/** What each of the keys held when the script began. Any type but a string reads as `false`. */
let stored: (string | false)[] | undefined
const changedRecords = new LuaMap<string, string>()
/** The last second of each changed record that cannot be written in place. */
const newExpiries = new LuaMap<string, number>()

/** Making a table costs more than a counter's arithmetic, so every step uses the same ones. */
const pool: Cell[] = []
let poolUsed = 0

export function releaseCells(): void {
  poolUsed = 0
}

export function newCell(
  id: number,
  expiry: number,
  at: number,
  used: number,
  carry: number,
  next: Cell | undefined,
): Cell {
  let cell = pool[poolUsed]
  if (cell === undefined) {
    cell = { at, used, carry, entries: undefined, id, expiry, next }
    pool[poolUsed] = cell
  } else {
    cell.at = at
    cell.used = used
    cell.carry = carry
    cell.id = id
    cell.expiry = expiry
    cell.next = next
  }
  poolUsed += 1
  return cell
}

/** The live counters of a record, as a linked list. */
export function readRecord(keyIndex: number): Cell | undefined {
  stored ??= redis.call<(string | false)[]>('MGET', ...KEYS)
  const bytes = changedRecords.get(KEYS[keyIndex] as string) ?? (stored[keyIndex] as string | false)
  if (bytes === false) return undefined
  let first: Cell | undefined
  for (const position of $range(1, bytes.length - SLOT_BYTES + 1, SLOT_BYTES)) {
    const [id, expiry, at, used, carry] = struct.unpack<Slot>(SLOT, bytes, position)
    if (isLive(expiry, at, used, carry, now)) first = newCell(id, expiry, at, used, carry, first)
  }
  return first
}

export function changeRecord(keyIndex: number, first: Cell, hasExpiryMoved: boolean): void {
  let bytes = ''
  let latest = 0
  let cell: Cell | undefined = first
  while (cell !== undefined) {
    const expiry = cell.expiry
    if (expiry > 0) bytes += struct.pack(SLOT, cell.id, expiry, cell.at, cell.used, cell.carry)
    if (expiry > latest) latest = expiry
    cell = cell.next
  }
  const key = KEYS[keyIndex] as string
  const before = (stored as (string | false)[])[keyIndex] as string | false
  changedRecords.set(key, bytes)
  if (hasExpiryMoved || setsEveryExpiry || before === false || before.length !== bytes.length) {
    newExpiries.set(key, latest)
  }
}

export function saveRecords(): void {
  // Keys written together mostly expire together, and formatting a number is slow.
  let formatted = 0
  let expiresAt = ''
  for (const [key, bytes] of changedRecords) {
    const expiry = newExpiries.get(key)
    if (expiry === undefined) {
      redis.call('SETRANGE', key, '0', bytes)
    } else if (expiry === 0) {
      redis.call('DEL', key)
    } else {
      if (expiry !== formatted) expiresAt = expiryText(expiry * 1000)
      formatted = expiry
      redis.call('SET', key, bytes, 'PXAT', expiresAt)
    }
  }
}

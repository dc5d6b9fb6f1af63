// A record as a linked list of working copies, in the record's own order.
import { now } from './batch.js'
import { type Cell, isLive } from './cell.js'
import {
  changedRecords,
  newExpiries,
  SLOT,
  SLOT_BYTES,
  type Slot,
  setsEveryExpiry,
  storedRecords,
} from './record.js'
import { KEYS, struct } from './runtime.js'

/** Making a table costs more than a counter's arithmetic, so every step uses the same ones. */
const pool: Cell[] = []
let poolUsed = 0

export function releaseCells(): void {
  poolUsed = 0
}

export function newCell(id: number, expiry: number, at: number, used: number, carry: number): Cell {
  let cell = pool[poolUsed]
  if (cell === undefined) {
    cell = { at, used, carry, entries: undefined, id, expiry, next: undefined }
    pool[poolUsed] = cell
  } else {
    cell.at = at
    cell.used = used
    cell.carry = carry
    cell.id = id
    cell.expiry = expiry
    cell.next = undefined
  }
  poolUsed += 1
  return cell
}

function readRecord(keyIndex: number): string {
  return changedRecords.get(KEYS[keyIndex] as string) || storedRecords()[keyIndex] || ''
}

/** The first of a record's live counters. */
export function readCells(keyIndex: number): Cell | undefined {
  const bytes = readRecord(keyIndex)
  let first: Cell | undefined
  let last: Cell | undefined
  for (const position of $range(1, bytes.length - SLOT_BYTES + 1, SLOT_BYTES)) {
    const [id, expiry, at, used, carry] = struct.unpack<Slot>(SLOT, bytes, position)
    if (isLive(expiry, at, used, carry, now)) {
      const cell = newCell(id, expiry, at, used, carry)
      if (last === undefined) first = cell
      else last.next = cell
      last = cell
    }
  }
  return first
}

export function changeCells(keyIndex: number, first: Cell, hasExpiryMoved: boolean): void {
  let bytes = ''
  let lastExpiry = 0
  let cell: Cell | undefined = first
  while (cell !== undefined) {
    const expiry = cell.expiry
    if (expiry > 0) bytes += struct.pack(SLOT, cell.id, expiry, cell.at, cell.used, cell.carry)
    if (expiry > lastExpiry) lastExpiry = expiry
    cell = cell.next
  }
  const isInPlace = !hasExpiryMoved && bytes.length === readRecord(keyIndex).length
  const key = KEYS[keyIndex] as string
  changedRecords.set(key, bytes)
  if (!isInPlace || setsEveryExpiry) newExpiries.set(key, lastExpiry)
}

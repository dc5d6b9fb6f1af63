// The steps on counters. Each key is read once, and written once at the end if it changed.
import { adjust, expirySecond, keepsEntries } from '../../../algorithms/counter.js'
import { decideGroup } from '../../../algorithms/group.js'
import { Mode, type Reading } from '../../../algorithms/types.js'
import {
  type AdjustStep,
  Answer,
  type DecideStep,
  type KeyedDemand,
  type ResetStep,
  type StoredCounter,
} from '../protocol.js'
import { now, reply, request, takeKeys, wide } from './batch.js'
import { type Cell, LAST_SECOND, type Log } from './cell.js'
import { blankLog, readLog, showLog, writeLog } from './log.js'
import { blankCell, readRecord, writeRecord } from './record.js'
import { KEYS, redis } from './runtime.js'

const EXPIRY_MOVED = -1
/** A call with few keys has time to set every expiry again, which heals a key that lost its own. */
const FEW_KEYS = 16

/** What each of the keys held when the script began. Any type but a string reads as `false`. */
let stored: (string | false)[] | undefined
const firstCells = new LuaMap<string, Cell>()
/** For each changed key: its index in `stored`, or `EXPIRY_MOVED`. */
const changedKeys = new LuaMap<string, number>()
const cells: Cell[] = []
const groupReadings: Reading[] = []

function cellOf(keyIndex: number, counter: StoredCounter): Cell {
  const key = KEYS[keyIndex] as string
  let first = firstCells.get(key)
  if (first === undefined) {
    if (keepsEntries(counter.rate.kind)) {
      first = readLog(key, counter.id)
    } else {
      stored ??= redis.call<(string | false)[]>('MGET', ...KEYS)
      const bytes = stored[keyIndex] as string | false
      if (bytes !== false) first = readRecord(bytes)
    }
    if (first !== undefined) firstCells.set(key, first)
  }
  let cell = first
  while (cell !== undefined && cell.id !== counter.id) cell = cell.next
  if (cell === undefined) {
    cell = blankCell(counter.id, first)
    firstCells.set(key, cell)
  }
  return cell
}

function empty(keyIndex: number, cell: Cell): void {
  const key = KEYS[keyIndex] as string
  if (cell.entries !== undefined) firstCells.set(key, blankLog(key, cell.id))
  cell.at = now
  cell.used = 0
  cell.carry = 0
  cell.expiry = 0
  changedKeys.set(key, EXPIRY_MOVED)
}

function keep(keyIndex: number, cell: Cell, reading: Reading): void {
  if (reading.resetMs === 0) {
    empty(keyIndex, cell)
    return
  }
  const key = KEYS[keyIndex] as string
  const expiry = expirySecond(reading, now)
  if (expiry !== cell.expiry) {
    cell.expiry = Math.min(expiry, LAST_SECOND)
    changedKeys.set(key, EXPIRY_MOVED)
  } else if (changedKeys.get(key) === undefined) {
    changedKeys.set(key, keyIndex)
  }
}

function showReading(reading: Reading): void {
  reply.push(wide(reading.available))
  reply.push(wide(reading.resetMs))
  reply.push(wide(reading.retryAfterMs))
  reply.push(wide(reading.delayMs))
  reply.push(reading.charged)
  reply.push(wide(reading.stamp))
}

function showState(cell: Cell): void {
  reply.push(cell.at)
  reply.push(wide(cell.used))
  reply.push(wide(cell.carry))
  if (cell.entries !== undefined) showLog(cell.entries as Log)
}

export function decide(step: DecideStep): void {
  const { demands, mode } = step
  const firstKey = takeKeys(step.keys)
  const last = demands.length - 1
  for (const i of $range(0, last)) {
    const demand = demands[i] as KeyedDemand
    cells[i] = cellOf(firstKey + demand.key, demand)
  }
  const isCharged = decideGroup(demands, cells, mode, now, groupReadings) && mode !== Mode.Peek
  const isBrief = isCharged && step.isPlain
  if (!isBrief) reply.push(isCharged ? Answer.Allowed : Answer.NotCharged)

  for (const i of $range(0, last)) {
    const demand = demands[i] as KeyedDemand
    const cell = cells[i] as Cell
    const reading = groupReadings[i] as Reading
    if (isBrief) {
      const end = reply.length
      reply[end] = reading.available
      reply[end + 1] = reading.resetMs
      if (demand.min < demand.cost) reply[end + 2] = reading.charged
    } else {
      showReading(reading)
    }
    if (isCharged) keep(firstKey + demand.key, cell, reading)
    else showState(cell)
  }
}

export function adjustCounter(step: AdjustStep): void {
  const keyIndex = takeKeys(1)
  const cell = cellOf(keyIndex, step)
  const reading = adjust(cell, step.rate, step.refund, step.stamp, step.charge, now)
  keep(keyIndex, cell, reading)
  showReading(reading)
}

export function resetCounter(step: ResetStep): void {
  const keyIndex = takeKeys(1)
  empty(keyIndex, cellOf(keyIndex, step))
}

export function saveCounters(): void {
  const keepsExpiries = KEYS.length > FEW_KEYS && request.now === undefined
  for (const [key, keyIndex] of changedKeys) {
    const first = firstCells.get(key) as Cell
    if (first.entries === undefined) {
      const bytes = keepsExpiries && keyIndex !== EXPIRY_MOVED && (stored as string[])[keyIndex]
      writeRecord(key, first, bytes === false ? 0 : (bytes as string).length)
    } else {
      writeLog(first)
    }
  }
}

// The general steps on counters.
import { adjust } from '../../../algorithms/counter.js'
import { decideGroup } from '../../../algorithms/group.js'
import { keepsEntries } from '../../../algorithms/kinds.js'
import { expirySecond } from '../../../algorithms/take.js'
import { Mode, type Reading } from '../../../algorithms/types.js'
import {
  type AdjustStep,
  Answer,
  type DecideStep,
  type KeyedDemand,
  type ResetStep,
  type StoredCounter,
} from '../protocol.js'
import { now, reply, takeKeys, wide } from './batch.js'
import { type Cell, LAST_SECOND, type Log } from './cell.js'
import { changeCells, newCell, readCells, releaseCells } from './cells.js'
import { blankLog, readLog, showLog, writeLog } from './log.js'
import { KEYS } from './runtime.js'

const logs = new LuaMap<string, Cell>()
const changedLogs = new LuaSet<string>()

// The step that is running.
let firstKey = 0
let openKeys = 0
let hasExpiryMoved = false
const firstCells: (Cell | undefined)[] = []
const cells: Cell[] = []
const groupReadings: Reading[] = []

function begin(keyIndex: number): void {
  firstKey = keyIndex
  openKeys = 0
  hasExpiryMoved = false
  releaseCells()
}

/** `place` says which of the step's keys holds the counter. Each is first named in its turn. */
function cellOf(place: number, counter: StoredCounter): Cell {
  if (place === openKeys) {
    openKeys += 1
    if (keepsEntries(counter.rate.kind)) {
      const key = KEYS[firstKey + place] as string
      const log = logs.get(key) ?? readLog(key, counter.id)
      logs.set(key, log)
      firstCells[place] = log
      return log
    }
    firstCells[place] = readCells(firstKey + place)
  }
  let last: Cell | undefined
  let cell = firstCells[place]
  while (cell !== undefined) {
    if (cell.id === counter.id) return cell
    last = cell
    cell = cell.next
  }
  cell = newCell(counter.id, 0, now, 0, 0)
  if (last === undefined) firstCells[place] = cell
  else last.next = cell
  return cell
}

/** Without a reading, or with one that shows nothing in use, the counter is deleted. */
function expire(cell: Cell, reading: Reading | undefined): void {
  const resetMs = reading === undefined ? 0 : reading.resetMs
  const expiry = resetMs === 0 ? 0 : expirySecond(resetMs, now)
  if (expiry === cell.expiry && expiry > 0) return
  cell.expiry = Math.min(expiry, LAST_SECOND)
  hasExpiryMoved = true
}

function commit(): void {
  for (const place of $range(0, openKeys - 1)) {
    const first = firstCells[place] as Cell
    if (first.entries === undefined) {
      changeCells(firstKey + place, first, hasExpiryMoved)
    } else {
      const key = KEYS[firstKey + place] as string
      if (first.expiry === 0) logs.set(key, blankLog(key, first.id))
      changedLogs.add(key)
    }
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

export function decide(step: DecideStep, keyIndex: number): void {
  const { demands, mode } = step
  begin(keyIndex)
  const last = demands.length - 1
  for (const i of $range(0, last)) {
    const demand = demands[i] as KeyedDemand
    cells[i] = cellOf(demand.key, demand)
  }
  const isCharged = decideGroup(demands, cells, mode, now, groupReadings) && mode !== Mode.Peek
  let isBrief = isCharged && step.isPlain
  for (const i of $range(0, last)) {
    if ((groupReadings[i] as Reading).charged < (demands[i] as KeyedDemand).cost) isBrief = false
  }
  if (!isBrief) reply.push(isCharged ? Answer.Allowed : Answer.NotCharged)

  for (const i of $range(0, last)) {
    const cell = cells[i] as Cell
    const reading = groupReadings[i] as Reading
    if (isBrief) {
      const end = reply.length
      reply[end] = reading.available
      reply[end + 1] = reading.resetMs
    } else {
      showReading(reading)
    }
    if (isCharged) expire(cell, reading)
    else showState(cell)
  }
  if (isCharged) commit()
}

export function adjustCounter(step: AdjustStep): void {
  begin(takeKeys(1))
  const cell = cellOf(0, step)
  const reading = adjust(cell, step.rate, step.refund, step.stamp, step.charge, now)
  expire(cell, reading)
  commit()
  showReading(reading)
}

export function resetCounter(step: ResetStep): void {
  begin(takeKeys(1))
  expire(cellOf(0, step), undefined)
  commit()
}

export function saveLogs(): void {
  for (const key of changedLogs) writeLog(logs.get(key) as Cell)
}

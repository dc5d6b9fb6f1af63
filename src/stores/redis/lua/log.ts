// A log is a hash. Its head holds the newest entries and an index of the full pages before them,
// so that no step reads or writes more than the head and two pages.
import { digits, expiryText, healing, now, reply } from './batch.js'
import { type Cell, isLive, type Log } from './cell.js'
import { findUnit, lastPosition, PAIR_BYTES, pair, pairAt, reweigh, skipThrough } from './pairs.js'
import { redis, string, struct } from './runtime.js'

type Head = [expiry: number, at: number, total: number, indexBytes: number, tailBytes: number]

const HEAD = '<ddddd'
const HEAD_BYTES = 40
const HEAD_FIELD = 'head'
const PAGE_BYTES = 128 * 16
/** How many of its oldest entries a log shows to a client that may remember a refusal. */
const SHOWN_BYTES = 24 * 16

/** A page that cannot be read counts as one entry at its end. */
function readPage(log: Log, name: number): string {
  const page = log.changes.get(name) ?? redis.call<string | false>('HGET', log.key, digits(name))
  if (page !== false && page !== '' && page.length % PAIR_BYTES === 0) return page
  const [position] = skipThrough(log.index, name - 1)
  return string.sub(log.index, position, position + PAIR_BYTES - 1)
}

function dropThrough(this: Log, time: number): number {
  const [pagesFrom, pagesWeight] = skipThrough(this.index, time)
  for (const position of $range(1, pagesFrom - 1, PAIR_BYTES)) {
    const [name] = pairAt(this.index, position)
    this.changes.set(name, '')
  }
  if (pagesFrom > 1) this.index = string.sub(this.index, pagesFrom)
  this.total -= pagesWeight

  if (this.index === '') {
    const [from, weight] = skipThrough(this.tail, time)
    if (from > 1) this.tail = string.sub(this.tail, from)
    this.total = this.tail === '' ? 0 : this.total - weight
    return this.total
  }
  const [name] = pairAt(this.index, 1)
  const page = readPage(this, name)
  const [from, weight] = skipThrough(page, time)
  if (from > 1) {
    this.changes.set(name, string.sub(page, from))
    this.index = reweigh(this.index, 1, -weight)
    this.total -= weight
  }
  return this.total
}

function add(this: Log, time: number, weight: number): void {
  this.total += weight
  if (this.tail !== '') {
    const [last] = pairAt(this.tail, lastPosition(this.tail))
    if (last === time) {
      this.tail = reweigh(this.tail, lastPosition(this.tail), weight)
      return
    }
    if (this.tail.length >= PAGE_BYTES) {
      const [, pageWeight] = skipThrough(this.tail, last)
      this.changes.set(last, this.tail)
      this.index += pair(last, pageWeight)
      this.tail = ''
    }
  }
  this.tail += pair(time, weight)
}

function remove(this: Log, time: number, weight: number): number {
  const [place] = skipThrough(this.index, time - 1)
  let name: number | undefined
  if (place < this.index.length) [name] = pairAt(this.index, place)
  const list = name === undefined ? this.tail : readPage(this, name)
  const [position] = skipThrough(list, time - 1)
  if (position > list.length) return 0
  const [at, held] = pairAt(list, position)
  if (at !== time) return 0

  const taken = Math.min(held, weight)
  if (name === undefined) {
    this.tail = reweigh(list, position, -taken)
  } else {
    this.changes.set(name, reweigh(list, position, -taken))
    this.index = reweigh(this.index, place, -taken)
  }
  this.total -= taken
  return taken
}

function timeOfUnit(this: Log, n: number): number {
  const [name, before] = findUnit(this.index, n)
  const [time] = findUnit(name === undefined ? this.tail : readPage(this, name), n - before)
  return time ?? this.newest()
}

function newest(this: Log): number {
  let list = this.tail
  if (list === '') {
    const [name] = pairAt(this.index, lastPosition(this.index))
    list = readPage(this, name)
  }
  const [time] = pairAt(list, lastPosition(list))
  return time
}

export function blankLog(key: string, id: number): Cell {
  const changes = new LuaMap<number, string>()
  // biome-ignore format: the fields, then the methods
  const entries: Log = {
    key, isStale: true, total: 0, index: '', tail: '', changes,
    dropThrough, add, remove, timeOfUnit, newest,
  }
  return { at: now, used: 0, carry: 0, entries, id, expiry: 0, next: undefined }
}

export function readLog(key: string, id: number): Cell {
  const cell = blankLog(key, id)
  const head = healing<string | false>('HGET', key, HEAD_FIELD)
  if (head === false || head.length < HEAD_BYTES) return cell
  const [expiry, at, total, indexBytes, tailBytes] = struct.unpack<Head>(HEAD, head, 1)
  const isWhole = HEAD_BYTES + indexBytes + tailBytes === head.length
  const isPaired = indexBytes % PAIR_BYTES === 0 && tailBytes % PAIR_BYTES === 0
  if (!isWhole || !isPaired || !isLive(expiry, at, total, indexBytes, now)) return cell

  const log = cell.entries as Log
  log.isStale = false
  log.total = total
  log.index = string.sub(head, HEAD_BYTES + 1, HEAD_BYTES + indexBytes)
  log.tail = string.sub(head, HEAD_BYTES + indexBytes + 1)
  cell.at = at
  cell.expiry = expiry
  return cell
}

export function writeLog(cell: Cell): void {
  const { key, isStale, total, index, tail, changes } = cell.entries as Log
  if (isStale || cell.expiry === 0) redis.call('DEL', key)
  if (cell.expiry === 0) return
  const numbers = struct.pack(HEAD, cell.expiry, cell.at, total, index.length, tail.length)
  redis.call('HSET', key, HEAD_FIELD, numbers + index + tail)
  redis.call('PEXPIREAT', key, expiryText(cell.expiry * 1000))
  for (const [name, page] of changes) {
    if (page === '') redis.call('HDEL', key, digits(name))
    else redis.call('HSET', key, digits(name), page)
  }
}

/** Replies with a count, that many of the oldest entries, and the time of the newest. */
export function showLog(log: Log): void {
  let oldest = log.tail
  if (log.index !== '') {
    const [name] = pairAt(log.index, 1)
    oldest = readPage(log, name)
  }
  const shown = string.sub(oldest, 1, SHOWN_BYTES)
  reply.push(shown.length / PAIR_BYTES)
  for (const position of $range(1, lastPosition(shown), PAIR_BYTES)) {
    const [time, weight] = pairAt(shown, position)
    reply.push(time)
    reply.push(weight)
  }
  reply.push(shown === '' ? 0 : log.newest())
}

import { MINUTE } from '../../support/duration.js'
import type { Entry } from './entry.js'
import type { Log, LogListener } from './log.js'

/** How far out of order a log may be. Servers log when a response ends, and workers buffer. */
export const DISORDER_MS = 2 * MINUTE
/** Sorting waits for this many entries, so a short log may be in any order. */
const FEWEST_HELD = 10_000
const MOST_HELD = 1_000_000

interface Reader {
  readonly batches: AsyncGenerator<Entry[]>
  /** The log is not expected to hold anything earlier than this in what is left of it. */
  horizon: number
}

/** From the earliest of many entries, so that one with a wrong date cannot move it ahead. */
function horizonAfter(batch: readonly Entry[]): number {
  return batch.reduce((earliest, { time }) => Math.min(earliest, time), Infinity) - DISORDER_MS
}

/** Peeks at a file and closes it, so that thousands of them are each open only in their turn. */
async function readerOf(log: Log, listener: LogListener): Promise<Reader> {
  const reader = { batches: log.batches(listener), horizon: -Infinity }
  if (log.size === undefined) return reader
  for await (const batch of log.batches()) return { ...reader, horizon: horizonAfter(batch) }
  return reader
}

function furthestBehind(readers: Set<Reader>): Reader | undefined {
  let behind: Reader | undefined
  for (const reader of readers) {
    if (behind === undefined || reader.horizon < behind.horizon) behind = reader
  }
  return behind
}

const byTime = (a: Entry, b: Entry): number => a.time - b.time

/**
 * Merges logs into runs that are each in time order. A run begins before the last one ended only
 * if a log is more than `DISORDER_MS` out of order.
 */
export async function* inTimeOrder(logs: Log[], listener: LogListener): AsyncGenerator<Entry[]> {
  const readers = new Set<Reader>()
  for (const log of logs) readers.add(await readerOf(log, listener))

  const held: Entry[] = []
  let sortAt = FEWEST_HELD
  for (let reader = furthestBehind(readers); reader; reader = furthestBehind(readers)) {
    if (held.length >= sortAt) {
      const { horizon } = reader
      const settled = held.sort(byTime).findLastIndex(({ time }) => time < horizon) + 1
      yield held.splice(0, Math.max(settled, held.length - MOST_HELD))
      sortAt = held.length + Math.max(FEWEST_HELD, held.length / 2)
    }
    const next = await reader.batches.next()
    if (next.done) {
      readers.delete(reader)
    } else {
      reader.horizon = horizonAfter(next.value)
      held.push(...next.value)
    }
  }
  yield held.sort(byTime)
}

// Packed lists of (time, weight), oldest first. They are the pages of a log, and its index.
import { string, struct } from './runtime.js'

export const PAIR_BYTES = 16

export function pair(time: number, weight: number): string {
  return struct.pack('<dd', time, weight)
}

export function pairAt(list: string, position: number): LuaMultiReturn<[number, number]> {
  return struct.unpack<[number, number]>('<dd', list, position)
}

export function lastPosition(list: string): number {
  return list.length - PAIR_BYTES + 1
}

/** Where the pairs after `time` begin, and the weight of those before. */
export function skipThrough(list: string, time: number): LuaMultiReturn<[number, number]> {
  let skipped = 0
  for (const position of $range(1, lastPosition(list), PAIR_BYTES)) {
    const [at, weight] = pairAt(list, position)
    if (at > time) return $multi(position, skipped)
    skipped += weight
  }
  return $multi(list.length + 1, skipped)
}

/** The time of the pair that holds the nth unit, if one does, and the weight before it. */
export function findUnit(list: string, n: number): LuaMultiReturn<[number | undefined, number]> {
  let before = 0
  for (const position of $range(1, lastPosition(list), PAIR_BYTES)) {
    const [at, weight] = pairAt(list, position)
    if (before + weight >= n) return $multi(at, before)
    before += weight
  }
  return $multi(undefined, before)
}

/** Changes the weight of one pair. A pair left with none is removed. */
export function reweigh(list: string, position: number, change: number): string {
  const [at, weight] = pairAt(list, position)
  const changed = weight + change > 0 ? pair(at, weight + change) : ''
  return string.sub(list, 1, position - 1) + changed + string.sub(list, position + PAIR_BYTES)
}

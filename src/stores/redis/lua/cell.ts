import type { Sequence, State } from '../../../algorithms/types.js'

/** About the year 33,000. A huge bucket that drains slowly is kept until then and no longer. */
export const LAST_SECOND = 1e12

/** A working copy of one counter. */
export interface Cell extends State {
  id: number
  /** The epoch second from which the counter is blank. 0 when there is nothing to keep. */
  expiry: number
  /** Another counter of the same key. */
  next: Cell | undefined
}

export interface Log extends Sequence {
  readonly key: string
  /** Whether the key may hold fields that the head does not know of. */
  isStale: boolean
  total: number
  /** One pair for each page: the time that names it, which no entry of it is after, and its weight. */
  index: string
  /** The entries after the last page. */
  tail: string
  /** Pages to write, by name. An empty one is deleted. */
  readonly changes: LuaMap<number, string>
}

/** Whether stored numbers are a counter that still counts. Foreign bytes are not. */
export function isLive(
  expiry: number,
  at: number,
  used: number,
  carry: number,
  time: number,
): boolean {
  return (
    expiry * 1000 > time &&
    expiry <= LAST_SECOND &&
    expiry % 1 === 0 &&
    at >= 0 &&
    used >= 0 &&
    carry >= 0 &&
    at + used + carry < 2 ** 63
  )
}

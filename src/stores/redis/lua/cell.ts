import type { State } from '../../../algorithms/types.js'
import { now } from './batch.js'

/** About the year 33,000. A huge bucket that drains slowly is kept until then and no longer. */
export const LAST_SECOND = 1e12

/** A working copy of one counter. It lasts for the whole script call. */
export interface Cell extends State {
  readonly id: number
  /** The epoch second from which the counter is blank. 0 when there is nothing to keep. */
  expiry: number
  /** Another counter of the same key. */
  readonly next: Cell | undefined
}

/** Whether stored numbers are a counter that still counts. Foreign bytes are not. */
export function isLive(expiry: number, at: number, used: number, carry: number): boolean {
  const isCurrent = expiry * 1000 > now && expiry <= LAST_SECOND && expiry % 1 === 0
  return isCurrent && at >= 0 && used >= 0 && carry >= 0 && at + used + carry < 2 ** 63
}

import type { Algorithm, Rate, Sequence, State } from './types.js'

/** Remembers when each weight was charged, and forgets it one window later. Leases use it too. */
export const slidingLog: Algorithm = {
  advance(state: State, rate: Rate, now: number): void {
    state.used = (state.entries as Sequence).dropThrough(now - rate.window)
    state.at = now
  },

  available(state: State, rate: Rate): number {
    return rate.limit - state.used
  },

  waitFor(state: State, rate: Rate, cost: number): number {
    const excess = state.used + cost - rate.limit
    return (state.entries as Sequence).timeOfUnit(excess) + rate.window - state.at
  },

  untilWhole(state: State, rate: Rate): number {
    if (state.used === 0) return 0
    return (state.entries as Sequence).newest() + rate.window - state.at
  },

  charge(state: State, cost: number): void {
    const entries = state.entries as Sequence
    if (cost > 0) entries.add(state.at, cost)
    state.used += cost
  },

  stamp(state: State): number {
    return state.at
  },

  refund(state: State, _rate: Rate, units: number, stamp: number): void {
    state.used -= (state.entries as Sequence).remove(stamp, units)
  },
}

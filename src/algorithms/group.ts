import { inspect, spend } from './counter.js'
import { algorithmOf } from './kinds.js'
import { catchUp, fits } from './take.js'
import { type Demand, Mode, type Reading, type State } from './types.js'

/**
 * Charges every demand or none, and puts one reading for each in `readings`. `states[i]` is the
 * counter of `demands[i]`. Returns whether all fitted; the caller then saves the states, unless
 * it was a peek.
 *
 * Demands with `min` below `cost` share one grant: the least that any of them has left.
 */
export function decideGroup(
  demands: readonly Demand[],
  states: readonly State[],
  mode: Mode,
  now: number,
  readings: Reading[],
): boolean {
  const count = demands.length
  let allowed = true
  let grant = Infinity
  for (let i = 0; i < count; i++) {
    const { rate, cost, min } = demands[i] as Demand
    const available = catchUp(algorithmOf(rate.kind), states[i] as State, rate, now)
    if (!fits(rate, available, min)) allowed = false
    if (min < cost && available < grant) grant = available
  }
  for (let i = 0; i < count; i++) {
    const { rate, cost, min } = demands[i] as Demand
    const state = states[i] as State
    if (allowed && mode !== Mode.Peek) {
      readings[i] = spend(state, rate, grant < cost ? Math.max(grant, min) : cost, mode, now)
    } else {
      readings[i] = inspect(state, rate, min, now)
    }
  }
  return allowed
}

// The steps of a decision on one counter, the same for every algorithm and every store.
import { algorithmOf } from './kinds.js'
import { catchUp, fits, fromNow } from './take.js'
import { Kind, Mode, type Rate, type Reading, type State } from './types.js'

function retryAfter(state: State, rate: Rate, cost: number, now: number): number {
  const largest =
    rate.kind === Kind.LeakyBucket ? Math.max(rate.capacity, rate.limit) : rate.capacity
  if (!fits(rate, largest, cost)) return Infinity
  return fromNow(state, algorithmOf(rate.kind).waitFor(state, rate, cost), now)
}

/** Describes a caught-up counter that is asked for `cost` and not charged. */
export function inspect(state: State, rate: Rate, cost: number, now: number): Reading {
  const algorithm = algorithmOf(rate.kind)
  const available = algorithm.available(state, rate)
  const resetMs = fromNow(state, algorithm.untilWhole(state, rate), now)
  const hasRoom = fits(rate, available, cost)
  return {
    available,
    resetMs,
    retryAfterMs: hasRoom ? 0 : retryAfter(state, rate, cost, now),
    delayMs: hasRoom && rate.kind === Kind.LeakyBucket ? algorithm.untilWhole(state, rate) : 0,
    charged: 0,
    stamp: 0,
  }
}

/** Charges a caught-up counter, whether or not `cost` fits. */
export function spend(state: State, rate: Rate, cost: number, mode: Mode, now: number): Reading {
  const algorithm = algorithmOf(rate.kind)
  const delayMs = rate.kind === Kind.LeakyBucket ? algorithm.untilWhole(state, rate) : 0
  algorithm.charge(state, cost)
  return {
    available: algorithm.available(state, rate),
    resetMs: fromNow(state, algorithm.untilWhole(state, rate), now),
    retryAfterMs: 0,
    delayMs,
    charged: cost,
    stamp: mode === Mode.Reserve ? algorithm.stamp(state, rate) : 0,
  }
}

/** Refunds `refund` units into the window of `stamp`, then charges `charge` even past the limit. */
export function adjust(
  state: State,
  rate: Rate,
  refund: number,
  stamp: number,
  charge: number,
  now: number,
): Reading {
  const algorithm = algorithmOf(rate.kind)
  catchUp(algorithm, state, rate, now)
  if (refund > 0) algorithm.refund(state, rate, refund, stamp)
  return spend(state, rate, charge, Mode.Reserve, now)
}

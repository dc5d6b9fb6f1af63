// The steps of a decision on one counter, the same for every algorithm and every store.
import { bucket } from './bucket.js'
import { fixedWindow } from './fixed-window.js'
import { slidingLog } from './sliding-log.js'
import { slidingWindow } from './sliding-window.js'
import { type Algorithm, Kind, Mode, type Rate, type Reading, type State } from './types.js'

export function keepsEntries(kind: Kind): boolean {
  return kind === Kind.SlidingLog || kind === Kind.Lease
}

export function algorithmOf(kind: Kind): Algorithm {
  if (kind === Kind.SlidingWindow) return slidingWindow
  if (kind === Kind.FixedWindow || kind === Kind.Calendar) return fixedWindow
  if (kind === Kind.AnchoredWindow) return fixedWindow
  return keepsEntries(kind) ? slidingLog : bucket
}

/** Brings `state` up to `now` and returns what is available. An earlier `now` changes nothing. */
export function catchUp(state: State, rate: Rate, now: number): number {
  const algorithm = algorithmOf(rate.kind)
  algorithm.advance(state, rate, now > state.at ? now : state.at)
  return algorithm.available(state, rate)
}

export function fits(rate: Rate, available: number, cost: number): boolean {
  return cost <= available && rate.limit > 0
}

/** Turns a duration from `state.at` into one from `now`, which differs after a clock step. */
function fromNow(state: State, duration: number, now: number): number {
  return duration > 0 ? duration + (state.at - now) : 0
}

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
  catchUp(state, rate, now)
  if (refund > 0) algorithmOf(rate.kind).refund(state, rate, refund, stamp)
  return spend(state, rate, charge, Mode.Reserve, now)
}

/** The epoch second from which a counter last read as `reading` is as good as new. */
export function expirySecond(reading: Reading, now: number): number {
  return Math.ceil((now + reading.resetMs) / 1000)
}

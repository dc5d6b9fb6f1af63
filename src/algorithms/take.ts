// The least that a decision needs. Stores answer the commonest one with this file alone.
import type { Algorithm, Rate, State } from './types.js'

export function fits(rate: Rate, available: number, cost: number): boolean {
  return cost <= available && rate.limit > 0
}

/** Brings `state` up to `now` and returns what is available. An earlier `now` changes nothing. */
export function catchUp(algorithm: Algorithm, state: State, rate: Rate, now: number): number {
  algorithm.advance(state, rate, now > state.at ? now : state.at)
  return algorithm.available(state, rate)
}

/** Turns a duration from `state.at` into one from `now`, which differs after a clock step. */
export function fromNow(state: State, duration: number, now: number): number {
  return duration > 0 ? duration + (state.at - now) : 0
}

/** The epoch second from which a counter that is whole after `resetMs` is as good as new. */
export function expirySecond(resetMs: number, now: number): number {
  return Math.ceil((now + resetMs) / 1000)
}

// This folder also compiles to Lua for Redis. Keep to numbers, plain objects and explicit
// comparisons: in Lua `0` is true, and there is no BigInt.

/** Stored in Redis and sent over the wire, so a number never changes its meaning. */
export enum Kind {
  SlidingWindow = 1,
  FixedWindow = 2,
  TokenBucket = 3,
  LeakyBucket = 4,
  SlidingLog = 5,
  /** A sliding log whose window is the lease time and whose entries are refunded on release. */
  Lease = 6,
  /** A fixed window whose boundaries are given, because Lua has no time zones. */
  Calendar = 7,
  /** A fixed window that opens at a key's first charge. */
  AnchoredWindow = 8,
}

/** The numbers of one limit. All are whole; times are milliseconds. */
export interface Rate {
  readonly kind: Kind
  readonly limit: number
  readonly window: number
  /** The most units that may be in use at once: `limit`, except for buckets. */
  readonly capacity: number
  /** Calendar only: when the previous, the current and the next period end. */
  readonly periodEnds: readonly number[] | undefined
}

/** Weights in time order: a ring in memory, a native structure in Redis. */
export interface Sequence {
  /** Drops the entries at or before `time` and returns the weight that is left. */
  dropThrough(time: number): number
  /** Adds to the entry at `time`, which is never before the newest. */
  add(time: number, weight: number): void
  /** Takes up to `weight` from the entry at `time` and returns what it took. */
  remove(time: number, weight: number): number
  /** The time of the entry that holds the nth oldest unit, for n from 1 to the total weight. */
  timeOfUnit(n: number): number
  /** The time of the newest entry. Never called on an empty sequence. */
  newest(): number
}

/** What a counter has used. A new or expired counter has `at` set to now and zero elsewhere. */
export interface State {
  /** The time that the other fields describe. It never moves back. */
  at: number
  used: number
  /** A second number, whose meaning each algorithm states. Logs and leases leave it alone. */
  carry: number
  /** Logs and leases only. */
  entries: Sequence | undefined
}

/** Every method but `advance` works at `state.at`, and durations count from there. */
export interface Algorithm {
  /** Lets time pass until `now`, which is never before `state.at`. */
  advance(state: State, rate: Rate, now: number): void
  /** The largest cost that fits. Negative after an overrun. */
  available(state: State, rate: Rate): number
  /** The least wait after which `cost` fits, given that it does not fit now but can. */
  waitFor(state: State, rate: Rate, cost: number): number
  /** How long until nothing is in use. */
  untilWhole(state: State, rate: Rate): number
  /** Charges `cost`, whether or not it fits. */
  charge(state: State, cost: number): void
  /** Names the window of the charge just made, for `refund`. */
  stamp(state: State, rate: Rate): number
  /** Gives back what still counts of `units` charged under `stamp`. */
  refund(state: State, rate: Rate, units: number, stamp: number): void
}

/** What a decision asks of one counter. */
export interface Demand {
  readonly rate: Rate
  readonly cost: number
  /** The least that will do. Below `cost`, the charge shrinks to what is left. */
  readonly min: number
}

/** One counter after a decision. Durations count from the store's own time. */
export interface Reading {
  /** Negative after an overrun. */
  available: number
  resetMs: number
  /** 0 if this counter had room, `Infinity` if it never will. */
  retryAfterMs: number
  /** Leaky bucket only: how long the caller waits for its turn. */
  delayMs: number
  /** 0 for a refusal or a peek. */
  charged: number
  /** Names the window charged. 0 unless the decision was a reservation. */
  stamp: number
}

export enum Mode {
  /** Charges nothing. */
  Peek = 0,
  Take = 1,
  /** Like `Take`, and the readings carry stamps. */
  Reserve = 2,
}

import type { Demand, Mode, Rate, Reading } from '../algorithms/types.js'
import type { Clock } from '../support/clock.js'
import type { Emitter } from '../support/emitter.js'
import { isPromise, type MaybePromise } from '../support/maybe-promise.js'

/** A limit as a store sees it. Objects are immutable, so a store may cache by them. */
export interface Counter extends Rate {
  /** Limiter name, limit name, `per`, algorithm and window; never the number or the plan. */
  readonly id: string
  /** The limiter's name. A store may keep a subject's counters of one scope together. */
  readonly scope: string
  /** The two halves of an unkeyed 64-bit hash of `id`. */
  readonly saltHigh: number
  readonly saltLow: number
}

/** One count: a counter, and whom it counts. Subjects may be long, hostile or secret. */
export interface Target {
  readonly rate: Counter
  readonly subject: string
}

export interface Charge extends Demand, Target {
  readonly rate: Counter
}

/** Where a block or an exemption may be found. */
export interface Gate {
  /** A limiter's name, or `EVERYWHERE`. */
  readonly scope: string
  readonly subject: string
}

/** The scope of marks that hold for every rule of every policy on a store. */
export const EVERYWHERE = '*'

/** An all-or-nothing decision. No two charges have the same target. */
export interface Group {
  readonly mode: Mode
  readonly charges: readonly Charge[]
  /** Checked in order before the charges. The first that has a mark ends the decision. */
  readonly gates: readonly Gate[]
}

export interface Outcome {
  /** Whether every charge fitted. False when a mark was found. */
  readonly allowed: boolean
  /** One for each charge. Empty when a mark was found. */
  readonly readings: readonly Reading[]
  readonly mark: FoundMark | undefined
}

/** A ban is a block that refusals earned; `reset` lifts it, and leaves an operator's block. */
export type MarkKind = 'block' | 'ban' | 'exempt'

export interface FoundMark {
  /** Index into the group's gates. */
  readonly gate: number
  readonly kind: MarkKind
  readonly remainingMs: number
}

export interface NewMark {
  readonly kind: MarkKind
  readonly forMs: number
  /** Shown to operators, so never a credential or an account name. */
  readonly label: string
}

export interface Mark {
  /** Names the mark without revealing its subject. */
  readonly id: string
  readonly scope: string
  readonly kind: MarkKind
  readonly label: string
  readonly remainingMs: number
}

/** Corrects a past charge. It settles a hold; refunding and charging 1 renews a lease. */
export interface Adjustment extends Target {
  /** Given back into the window that `stamp` names, as far as that window still counts. */
  readonly refund: number
  readonly stamp: number
  /** Charged now, even past the limit. */
  readonly charge: number
}

/** A store keeps this many marks. Bans stop short of it, to leave room for operators. */
export const MAX_MARKS = 110_000
export const MAX_BANS = 100_000

export interface StoreEvents {
  /** The store stopped answering. Sent once for each outage. */
  degraded: { error: Error }
  recovered: { downMs: number }
  /**
   * A table is full. For counters, live keys were `evicted`, or none could be and new keys `shared`
   * one count. For marks, a new one found no room. Each is sent at most once a second.
   */
  overflow: { table: 'counters' | 'marks'; capacity: number; action?: 'evicted' | 'shared' }
  /** One round trip to a shared store. */
  roundTrip: { durationMs: number; decisions: number }
}

/**
 * Keeps counters and applies decisions to them atomically.
 *
 * A synchronous store returns plain values. Any other returns promises, which settle within its
 * deadline: they reject with a `StoreError`, at once while the store is known to be down.
 */
export interface Store {
  readonly sync: boolean
  readonly clock: Clock
  readonly events: Emitter<StoreEvents>

  apply(group: Group): MaybePromise<Outcome>
  /** Returns one reading for each adjustment, stamped with the window of its new charge. */
  adjust(adjustments: readonly Adjustment[]): MaybePromise<readonly Reading[]>
  reset(targets: readonly Target[]): MaybePromise<void>

  /** Replaces the gate's mark, though a ban replaces nothing. Returns whether it was set. */
  setMark(gate: Gate, mark: NewMark): MaybePromise<boolean>
  /** Removes the mark at a gate or with an id, if it is of one of `kinds`. Returns whether it did. */
  clearMark(which: Gate | string, kinds: readonly MarkKind[]): MaybePromise<boolean>
  listMarks(): MaybePromise<Mark[]>

  /** A keyed hash of `text` in hex, the same in every process that shares the store. */
  digest(text: string): string
  close(): MaybePromise<void>

  /** Set by a store that cannot do everything, so that a limiter fails at start-up. */
  readonly restrictions?: Restrictions

  /**
   * A shortcut that a synchronous store may offer for the commonest group: `Mode.Take` of one
   * charge behind one gate of the same subject. Returns nothing if the gate has a mark.
   */
  takeOne?(scope: string, rate: Counter, subject: string, cost: number): Reading | undefined
  /**
   * A shortcut that a shared store may offer: `apply` with no promise of its own. It calls `answer`
   * once, with the outcome or a promise of it, and `answer` must neither throw nor use the store.
   */
  submit?(group: Group, answer: (outcome: MaybePromise<Outcome>) => void): void
  /** True if the store knows that it holds no marks, so that no gate needs checking. */
  readonly isUnmarked?: boolean
}

export interface Restrictions {
  /** The kinds of limit that the store keeps. It keeps no bans. */
  readonly kinds: readonly Rate['kind'][]
  /** Completes the sentence "not available, because ...". */
  readonly reason: string
}

export interface SyncStore extends Store {
  readonly sync: true
}

export interface AsyncStore extends Store {
  readonly sync: false
}

/** The store could not answer. `cause` holds the backend's own error, if there was one. */
export class StoreError extends Error {
  override readonly name = 'StoreError'
}

/** By name, because the ES module and CommonJS copies of the package each have the class. */
export function isStoreError(error: unknown): error is StoreError {
  return (error as Error | undefined)?.name === 'StoreError'
}

/** For writes that are lost with the store, whose `degraded` event already reports the outage. */
export function ignoreStoreError<T>(result: MaybePromise<T>, otherwise: T): MaybePromise<T> {
  if (!isPromise(result)) return result
  return result.catch((error: unknown) => {
    if (isStoreError(error)) return otherwise
    throw error
  })
}

// What a client and the script say to each other. This file also compiles to Lua.
//
// A request is one JSON argument. A reply is a flat list: the server's time, a `Status`, then
// each step's answer in order. Both are plain text, so that any client can carry them.
import type { Demand, Mode, Rate } from '../../algorithms/types.js'

export interface Request {
  /** The server's time after which the script does nothing. */
  readonly deadline: number
  /** Replaces the server's time in decisions, for a store that was given a clock. */
  readonly now: number | undefined
  /** Whether the last key is the table of marks, which some decision's gates need. */
  readonly hasGates: boolean
  /** Every decision's gates, in order. Left out by a client that believes there are no marks. */
  readonly gateIds: readonly string[] | undefined
  readonly steps: readonly Step[]
  /**
   * Indexes into `steps`. Each uses up the next of the keys and the gates. That of a decision is
   * followed by how many are made in a row, and then each demand's cost and least cost.
   */
  readonly order: readonly number[]
}

export enum Status {
  Done = 0,
  /** Done, and marks exist, so requests must carry their gates. */
  DoneWithMarks = 1,
  /** Nothing was done: the deadline had passed. */
  Late = 2,
  /** Nothing was done: marks exist, and the request left out its gates. */
  NeedsGates = 3,
}

export enum Op {
  Decide = 0,
  Adjust = 1,
  Reset = 2,
  SetMark = 3,
  ClearMark = 4,
  ListMarks = 5,
}

/** Stored, so a number never changes its meaning. */
export enum MarkCode {
  Block = 0,
  Ban = 1,
  Exempt = 2,
}

/**
 * Begins the answer to a decision. A plain step that was charged whole has none: its answer is only
 * `available`, which is then never negative, and `resetMs` for each demand.
 */
export enum Answer {
  /** Then a whole reading for each demand. */
  Allowed = -1,
  /** Then a whole reading and a state for each demand. */
  NotCharged = -2,
  /** Then the gate's index, a `MarkCode` and the time left. */
  Marked = -3,
}

export interface StoredCounter {
  readonly rate: Rate
  /** Tells the counter from the others in its key. */
  readonly id: number
}

export interface KeyedDemand extends Demand, StoredCounter {
  /** Not sent: the script sets both from the request's order. */
  cost: number
  min: number
  /** Which of the step's keys holds the counter, from 0. */
  readonly key: number
}

export interface DecideStep {
  readonly op: Op.Decide
  readonly mode: Mode
  readonly keys: number
  readonly gates: number
  /** Whether an allowance has no delay, no stamp and no very large number. */
  readonly isPlain: boolean
  /** Whether it is plain, and all its counters are in one record. */
  readonly isDirect: boolean
  readonly demands: readonly KeyedDemand[]
}

/** Answers with a whole reading. */
export interface AdjustStep extends StoredCounter {
  readonly op: Op.Adjust
  readonly refund: number
  readonly stamp: number
  readonly charge: number
}

export interface ResetStep extends StoredCounter {
  readonly op: Op.Reset
}

export enum SetResult {
  AlreadyMarked = 0,
  Set = 1,
  Full = 2,
}

/** Answers with a `SetResult`. With a label, it takes the key of the labels too. */
export interface SetMarkStep {
  readonly op: Op.SetMark
  readonly id: string
  readonly code: MarkCode
  readonly forMs: number
  readonly capacity: number
  readonly label: string | undefined
}

/** Answers 1 if it cleared a mark, else 0. */
export interface ClearMarkStep {
  readonly op: Op.ClearMark
  readonly id: string
  readonly codes: readonly MarkCode[]
  readonly hasLabels: boolean
}

/** Answers with the next cursor, a count, and each mark's id, code, time left and label. */
export interface ListMarksStep {
  readonly op: Op.ListMarks
  readonly cursor: string
}

export type MarkStep = SetMarkStep | ClearMarkStep | ListMarksStep

export type Step = DecideStep | AdjustStep | ResetStep | MarkStep

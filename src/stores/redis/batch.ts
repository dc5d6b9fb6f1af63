import type { Reading } from '../../algorithms/types.js'
import type { Charge, Group } from '../store.js'
import type { Keys, Shard } from './keys.js'
import { type DecideStep, type KeyedDemand, Op, type Request, type Step } from './protocol.js'
import { type Reply, type SharedOutcome, takenReading } from './reply.js'
import { canMerge, haveSameCosts, isSameGroup, type Shape, type Shapes } from './steps.js'

/** Small enough that Redis is never held long, and works on one batch while the next fills. */
const MOST_STEPS = 128
const MOST_CALLERS = 128
/** Lua can pass only so many values to one command. */
const MOST_NAMES = 1000

export type Resolve<T> = (value: T | Promise<T>) => void

/** A group, and everyone in this batch who asked for it. */
export interface DecisionCall {
  readonly group: Group
  readonly shape: Shape
  readonly callers: Resolve<SharedOutcome>[]
}

/** Any other step. */
export interface CommandCall<T = unknown> {
  readonly step: Step
  readonly keys: readonly string[]
  read(reply: Reply): T
  resolve(value: T | Promise<T>): void
}

export type Call = DecisionCall | CommandCall

/** The calls that travel to Redis together, in one run of the script. */
export class Batch {
  readonly calls: Call[] = []
  callers = 0
  hasGates = false
  /** The script looks up every gate before its first step, so no decision may follow this. */
  changesMarks = false

  private names = 0
  /** Decisions that an equal one can join, by their first subject. */
  private readonly joinable = new Map<string, DecisionCall>()

  /** `now` is the time of every call, for a store that has its own clock. */
  constructor(
    private readonly keys: Keys,
    private readonly shapes: Shapes,
    private readonly shard: Shard,
    readonly now: number | undefined,
  ) {}

  get isFull(): boolean {
    const { calls, callers, names } = this
    return calls.length >= MOST_STEPS || callers >= MOST_CALLERS || names >= MOST_NAMES
  }

  addDecision(group: Group, resolve: Resolve<SharedOutcome>): void {
    this.callers += 1
    const subject = group.charges[0]?.subject ?? ''
    const earlier = this.joinable.get(subject)
    if (earlier !== undefined && isSameGroup(earlier.group, group)) {
      earlier.callers.push(resolve)
      return
    }
    const call = { group, shape: this.shapes.of(group), callers: [resolve] }
    this.calls.push(call)
    this.names += group.charges.length + group.gates.length
    if (group.gates.length > 0) this.hasGates = true
    if (canMerge(group)) this.joinable.set(subject, call)
    else if (earlier !== undefined) this.joinable.delete(subject)
  }

  addCommand(call: CommandCall): void {
    this.calls.push(call)
    this.changesMarks ||= call.step.op === Op.SetMark || call.step.op === Op.ClearMark
    // A later decision must see what this one does.
    this.joinable.clear()
  }

  /** The script's keys and its one argument. */
  encode(deadline: number, withGates: boolean): [keys: string[], request: string] {
    const { hasGates, now } = this
    const keys: string[] = []
    const gateIds: string[] | undefined = hasGates && withGates ? [] : undefined
    const steps: string[] = []
    const order: number[] = []
    let previous: DecisionCall | undefined
    let countIndex = 0
    for (const call of this.calls) {
      if (!('group' in call)) {
        order.push(steps.push(JSON.stringify(call.step)) - 1)
        keys.push(...call.keys)
        previous = undefined
        continue
      }
      const { group, shape, callers } = call
      this.name(group, shape.step, keys, gateIds)
      if (previous !== undefined && isSameRun(previous, call)) {
        ;(order[countIndex] as number) += 1
        continue
      }
      previous = call
      if (!steps.includes(shape.json)) steps.push(shape.json)
      countIndex = order.push(steps.indexOf(shape.json), 1) - 1
      // Several callers ask for a unit each, and as many as fit are charged.
      for (const { cost, min } of group.charges) order.push(cost * callers.length, min)
    }
    if (hasGates) keys.push(this.shard.marks)
    const rest: Omit<Request, 'steps'> = { deadline, now, hasGates, gateIds, order }
    return [keys, `{"steps":[${steps.join()}],${JSON.stringify(rest).slice(1)}`]
  }

  private name(group: Group, step: DecideStep, keys: string[], gateIds?: string[]): void {
    const first = keys.length
    for (let i = 0; i < group.charges.length; i++) {
      const isNewKey = first + (step.demands[i] as KeyedDemand).key === keys.length
      if (isNewKey) keys.push(this.keys.keyOf(this.shard, group.charges[i] as Charge))
    }
    if (gateIds !== undefined) {
      for (const gate of group.gates) gateIds.push(this.keys.markIdOf(gate))
    }
  }
}

function isSameRun(a: DecisionCall, b: DecisionCall): boolean {
  const isAlike = a.shape === b.shape && a.callers.length === b.callers.length
  return isAlike && haveSameCosts(a.group, b.group)
}

/** Answers the callers of one decision. Returns how many of them the outcome was enough for. */
export function answerCallers({ callers }: DecisionCall, outcome: SharedOutcome): number {
  if (callers.length === 1 || !outcome.allowed) {
    for (const resolve of callers) resolve(outcome)
    return callers.length
  }
  const { charged } = outcome.readings[0] as Reading
  for (let turn = 0; turn < charged; turn++) {
    const readings = readingsBefore(outcome.readings, charged - 1 - turn)
    callers[turn]?.({ allowed: true, readings, mark: undefined, snapshots: undefined })
  }
  return charged
}

/** What a taker of one unit read, given the `last` readings and the units taken after it. */
function readingsBefore(last: readonly Reading[], takenLater: number): Reading[] {
  const readings = new Array<Reading>(last.length)
  for (let i = 0; i < last.length; i++) {
    const { available, resetMs } = last[i] as Reading
    readings[i] = takenReading(available + takenLater, resetMs, 1)
  }
  return readings
}

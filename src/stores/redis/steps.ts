// Turns what a store is asked into the script's steps.
import { keepsEntries } from '../../algorithms/kinds.js'
import { Kind, Mode } from '../../algorithms/types.js'
import type { Charge, Counter, Gate, Group, MarkKind } from '../store.js'
import { shareKey } from './keys.js'
import { type DecideStep, type KeyedDemand, Op, type StoredCounter } from './protocol.js'

/** In the order of `MarkCode`. */
export const MARK_KINDS: readonly MarkKind[] = ['block', 'ban', 'exempt']

export function storedCounter(counter: Counter): StoredCounter {
  const { kind, limit, window, capacity, periodEnds, saltHigh, saltLow } = counter
  // The 53 bits of the salt that fit in a number.
  const id = (saltHigh >>> 0) * 2 ** 21 + (saltLow >>> 11)
  return { rate: { kind, limit, window, capacity, periodEnds }, id }
}

export function isSameCounter(a: Counter, b: Counter): boolean {
  if (a === b) return true
  const hasSameNumbers = a.limit === b.limit && a.capacity === b.capacity
  return hasSameNumbers && a.periodEnds === b.periodEnds && a.id === b.id
}

/** The first of `charges` that is stored with the one at `index`, which may be itself. */
function keyOwner(charges: readonly Charge[], index: number): number {
  let owner = 0
  while (owner < index && !shareKey(charges[owner] as Charge, charges[index] as Charge)) owner++
  return owner
}

/** Whether the reading of an allowed take has small numbers and no delay. */
function isPlainCharge({ rate }: Charge): boolean {
  const isQuickToRefill = rate.capacity * rate.window <= rate.limit * 2 ** 50
  return rate.kind !== Kind.LeakyBucket && isQuickToRefill
}

function decideStep({ mode, charges, gates }: Group): DecideStep {
  const demands: KeyedDemand[] = []
  let keys = 0
  charges.forEach(({ rate: counter }, index) => {
    const key = demands[keyOwner(charges, index)]?.key ?? keys++
    const { rate, id } = storedCounter(counter)
    demands.push({ rate, id, key } as KeyedDemand)
  })
  const isPlain = mode === Mode.Take && charges.length > 0 && charges.every(isPlainCharge)
  const isDirect = isPlain && keys === 1 && !keepsEntries((charges[0] as Charge).rate.kind)
  return { op: Op.Decide, mode, keys, gates: gates.length, isPlain, isDirect, demands }
}

/** The step of every group that differs from `model` only in its subjects and costs. */
export interface Shape {
  readonly model: Group
  readonly step: DecideStep
  readonly json: string
}

const SHAPES_KEPT = 16

/** The latest shapes. Most programs ask a few things, for many subjects. */
export class Shapes {
  private readonly latest: Shape[] = []

  of(group: Group): Shape {
    for (const shape of this.latest) {
      if (haveSameShape(shape.model, group)) return shape
    }
    const step = decideStep(group)
    const shape = { model: group, step, json: JSON.stringify(step) }
    if (this.latest.unshift(shape) > SHAPES_KEPT) this.latest.pop()
    return shape
  }
}

/** Whether two groups make the same step: they differ in nothing but subjects and costs. */
function haveSameShape(a: Group, b: Group): boolean {
  if (a.mode !== b.mode || a.charges.length !== b.charges.length) return false
  if (a.gates.length !== b.gates.length) return false
  for (let i = 0; i < a.charges.length; i++) {
    const ours = a.charges[i] as Charge
    const theirs = b.charges[i] as Charge
    if (!isSameCounter(ours.rate, theirs.rate)) return false
    if (i > 0 && keyOwner(a.charges, i) !== keyOwner(b.charges, i)) return false
  }
  return true
}

/** For groups of one shape. */
export function haveSameCosts(a: Group, b: Group): boolean {
  for (let i = 0; i < a.charges.length; i++) {
    const ours = a.charges[i] as Charge
    const theirs = b.charges[i] as Charge
    if (ours.cost !== theirs.cost || ours.min !== theirs.min) return false
  }
  return true
}

export function isSameGroup(a: Group, b: Group): boolean {
  if (!haveSameShape(a, b) || !haveSameCosts(a, b)) return false
  for (let i = 0; i < a.charges.length; i++) {
    if ((a.charges[i] as Charge).subject !== (b.charges[i] as Charge).subject) return false
  }
  for (let i = 0; i < a.gates.length; i++) {
    const ours = a.gates[i] as Gate
    const theirs = b.gates[i] as Gate
    if (ours.subject !== theirs.subject || ours.scope !== theirs.scope) return false
  }
  return true
}

/**
 * Whether several of this group can be asked for as one. Each taker's reading then follows from
 * the last one's, which does not hold for a bucket: its reset time moves with every unit.
 */
export function canMerge({ mode, charges }: Group): boolean {
  if (mode !== Mode.Take || charges.length === 0) return false
  return charges.every(isOneUnit) && !charges.some(isBucket)
}

function isOneUnit({ cost, min }: Charge): boolean {
  return cost === 1 && min === 1
}

function isBucket({ rate }: Charge): boolean {
  return rate.kind === Kind.TokenBucket || rate.kind === Kind.LeakyBucket
}

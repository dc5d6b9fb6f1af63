import { type DecideStep, type KeyedDemand, Op, Status, type Step } from '../protocol.js'
import { healing, reply, request, serverTime, takeKeys } from './batch.js'
import { adjustCounter, decide, resetCounter, saveCounters } from './counters.js'
import { clearMark, listMarks, setMark, showMark } from './marks.js'
import { KEYS, type Score } from './runtime.js'

/** The score of every gate in the request, when marks exist. */
let gateScores: Score[] | undefined
let gatesTaken = 0

function decideBehindGates(step: DecideStep, scores: Score[]): void {
  if (showMark(scores, gatesTaken, step.gates)) takeKeys(step.keys)
  else decide(step)
  gatesTaken += step.gates
}

function runStep(step: Step): void {
  if (step.op === Op.Decide) {
    if (gateScores === undefined) decide(step)
    else decideBehindGates(step, gateScores)
  } else if (step.op === Op.Adjust) adjustCounter(step)
  else if (step.op === Op.Reset) resetCounter(step)
  else if (step.op === Op.SetMark) reply.push(setMark(step))
  else if (step.op === Op.ClearMark) reply.push(clearMark(step) ? 1 : 0)
  else listMarks(step)
}

/** Takes the step's costs from `order`, and returns the position after them. */
function runWithCosts(step: DecideStep, first: number): number {
  const { demands } = step
  for (const i of $range(0, demands.length - 1)) {
    const demand = demands[i] as KeyedDemand
    demand.cost = request.order[first + 2 * i] as number
    demand.min = request.order[first + 2 * i + 1] as number
  }
  runStep(step)
  for (const i of $range(0, demands.length - 1)) {
    const demand = demands[i] as KeyedDemand
    demand.cost = 1
    demand.min = 1
  }
  return first + 2 * demands.length
}

function runRequest(): Status {
  // A frozen server still runs what it was sent, when it thaws.
  if (serverTime > request.deadline) return Status.Late
  const marks = KEYS[KEYS.length - 1] as string
  if (request.hasGates && healing<number>('ZCARD', marks) > 0) {
    if (request.gateIds === undefined) return Status.NeedsGates
    gateScores = healing<Score[]>('ZMSCORE', marks, ...request.gateIds)
  }
  const { steps, order } = request
  let position = 0
  while (position < order.length) {
    const entry = order[position] as number
    position += 1
    if (entry >= 0) runStep(steps[entry] as Step)
    else position = runWithCosts(steps[-entry - 1] as DecideStep, position)
  }
  saveCounters()
  return gateScores === undefined ? Status.Done : Status.DoneWithMarks
}

/** The generator ends the script with a call of this. */
export function main(): (number | string)[] {
  reply[1] = runRequest()
  return reply
}

import { type DecideStep, Op, Status, type Step } from '../protocol.js'
import { healing, reply, request, serverTime, takeKeys } from './batch.js'
import { adjustCounter, decide, resetCounter, saveCounters } from './counters.js'
import { clearMark, listMarks, setMark, showMark } from './marks.js'
import { KEYS, type Score } from './runtime.js'

/** The score of every gate in the request, when marks exist. */
let gateScores: Score[] | undefined
let gatesTaken = 0

function decideBehindGates(step: DecideStep, takers: number, scores: Score[]): void {
  if (showMark(scores, gatesTaken, step.gates)) takeKeys(step.keys)
  else decide(step, takers)
  gatesTaken += step.gates
}

function runStep(step: Step, takers: number): void {
  if (step.op === Op.Decide) {
    if (gateScores === undefined) decide(step, takers)
    else decideBehindGates(step, takers, gateScores)
  } else if (step.op === Op.Adjust) adjustCounter(step)
  else if (step.op === Op.Reset) resetCounter(step)
  else if (step.op === Op.SetMark) reply.push(setMark(step))
  else if (step.op === Op.ClearMark) reply.push(clearMark(step) ? 1 : 0)
  else listMarks(step)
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
  let takers = 1
  for (const i of $range(0, order.length - 1)) {
    const entry = order[i] as number
    if (entry >= 0) runStep(steps[entry] as Step, takers)
    takers = entry < 0 ? -entry : 1
  }
  saveCounters()
  return gateScores === undefined ? Status.Done : Status.DoneWithMarks
}

/** The generator ends the script with a call of this. */
export function main(): (number | string)[] {
  reply[1] = runRequest()
  return reply
}

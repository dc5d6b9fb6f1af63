import { type DecideStep, type KeyedDemand, Op, Status, type Step } from '../protocol.js'
import { healing, reply, request, serverTime, takeKeys } from './batch.js'
import { adjustCounter, decide, resetCounter, saveLogs } from './counters.js'
import { clearMark, countUnmarked, listMarks, setMark, showMark } from './marks.js'
import { saveRecords } from './record.js'
import { KEYS, type Score } from './runtime.js'
import { takeDirectly } from './take.js'

/** Redis runs the script afresh each time, so a call pays only for the modules that it uses. */
let usedGeneralSteps = false
/** The score of every gate in the request, when marks exist. */
let gateScores: Score[] | undefined
let gatesTaken = 0

function runCommand(step: Exclude<Step, DecideStep>): void {
  usedGeneralSteps = true
  if (step.op === Op.Adjust) adjustCounter(step)
  else if (step.op === Op.Reset) resetCounter(step)
  else if (step.op === Op.SetMark) reply.push(setMark(step))
  else if (step.op === Op.ClearMark) reply.push(clearMark(step) ? 1 : 0)
  else listMarks(step)
}

/** Makes `count` decisions of one step. Those that `takeDirectly` leaves take the general steps. */
function runDecisions(step: DecideStep, count: number): void {
  const { keys, gates } = step
  const firstKey = takeKeys(count * keys)
  const scores = gateScores
  let done = 0
  while (done < count) {
    if (step.isDirect) {
      let end = count
      if (scores) end = done + countUnmarked(scores, gatesTaken + done * gates, gates, count - done)
      done = takeDirectly(step.demands, firstKey + done, firstKey + end) - firstKey
      if (done === count) break
    }
    const isMarked = scores && showMark(scores, gatesTaken + done * gates, gates)
    if (!isMarked) {
      usedGeneralSteps = true
      decide(step, firstKey + done * keys)
    }
    done += 1
  }
  gatesTaken += count * gates
}

function runSteps(): void {
  const { steps, order } = request
  let position = 0
  while (position < order.length) {
    const step = steps[order[position] as number] as Step
    if (step.op === Op.Decide) {
      const count = order[position + 1] as number
      position += 2
      for (const i of $range(1, step.demands.length)) {
        const demand = step.demands[i - 1] as KeyedDemand
        demand.cost = order[position] as number
        demand.min = order[position + 1] as number
        position += 2
      }
      runDecisions(step, count)
    } else {
      position += 1
      runCommand(step)
    }
  }
}

function runRequest(): Status {
  // A frozen server still runs what it was sent, when it thaws.
  if (serverTime > request.deadline) return Status.Late
  const marks = KEYS[KEYS.length - 1] as string
  if (request.hasGates && healing<number>('ZCARD', marks) > 0) {
    if (request.gateIds === undefined) return Status.NeedsGates
    gateScores = healing<Score[]>('ZMSCORE', marks, ...request.gateIds)
  }
  runSteps()
  saveRecords()
  if (usedGeneralSteps) saveLogs()
  return gateScores === undefined ? Status.Done : Status.DoneWithMarks
}

/** The generator ends the script with a call of this. */
export function main(): (number | string)[] {
  reply[1] = runRequest()
  return reply
}

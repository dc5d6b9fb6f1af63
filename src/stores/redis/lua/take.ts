// The commonest decision, straight on a record's bytes. Redis's Lua optimises nothing, so this is
// one loop with few calls.
import { algorithmOf } from '../../../algorithms/kinds.js'
import { catchUp, expirySecond, fits, fromNow } from '../../../algorithms/take.js'
import type { Algorithm, State } from '../../../algorithms/types.js'
import type { KeyedDemand } from '../protocol.js'
import { now, reply } from './batch.js'
import { LAST_SECOND } from './cell.js'
import {
  changedRecords,
  newExpiries,
  SLOT,
  SLOT_BYTES,
  type Slot,
  setsEveryExpiry,
  storedRecords,
} from './record.js'
import { KEYS, struct } from './runtime.js'

type DirectDemand = KeyedDemand & { algorithm: Algorithm }

/**
 * Charges `demands` on each key from `firstKey` up to `endKey`, and returns the key at which it
 * stopped. It stops, leaving that key alone, where a cost does not fit whole, or where a record
 * holds anything but these counters in this order.
 */
export function takeDirectly(
  demands: readonly KeyedDemand[],
  firstKey: number,
  endKey: number,
): number {
  const stored = storedRecords()
  const state: State = { at: 0, used: 0, carry: 0, entries: undefined }
  const count = demands.length
  for (const i of $range(1, count)) {
    const demand = demands[i - 1] as DirectDemand
    if (demand.cost === 0) return firstKey
    demand.algorithm = algorithmOf(demand.rate.kind)
  }
  const time = now
  const answers = reply
  let answered = answers.length

  for (const keyNumber of $range(firstKey + 1, endKey)) {
    const key = KEYS[keyNumber - 1] as string
    const before = changedRecords.get(key) || (stored[keyNumber - 1] as string | false)
    if (before && before.length !== count * SLOT_BYTES) return keyNumber - 1
    const answeredBefore = answered
    let position = 1
    let after = ''
    let lastExpiry = 0
    let isInPlace = !setsEveryExpiry

    for (const i of $range(1, count)) {
      const { id, rate, cost, algorithm } = demands[i - 1] as DirectDemand
      let [storedId, storedExpiry, at, used, carry]: Slot = [id, 0, 0, 0, 0]
      if (before) {
        ;[storedId, storedExpiry, at, used, carry] = struct.unpack<Slot>(SLOT, before, position)
        position += SLOT_BYTES
      }
      // Bytes that begin with the counter's id are ours, so only their expiry needs a check.
      if (!(storedExpiry * 1000 > time)) [at, used, carry] = [time, 0, 0]
      state.at = at
      state.used = used
      state.carry = carry

      const available = catchUp(algorithm, state, rate, time)
      if (storedId !== id || !fits(rate, available, cost)) {
        while (answered > answeredBefore) answers[--answered] = undefined as never
        return keyNumber - 1
      }
      algorithm.charge(state, cost)
      const untilWhole = algorithm.untilWhole(state, rate)
      const resetMs = fromNow(state, untilWhole, time)
      let expiry = expirySecond(resetMs, time)
      if (expiry !== storedExpiry) {
        if (expiry > LAST_SECOND) expiry = LAST_SECOND
        isInPlace = false
      }
      if (expiry > lastExpiry) lastExpiry = expiry
      const bytes = struct.pack(SLOT, id, expiry, state.at, state.used, state.carry)
      after = i === 1 ? bytes : after + bytes
      answers[answered] = available - cost
      answers[answered + 1] = resetMs
      answered += 2
    }
    changedRecords.set(key, after)
    if (!isInPlace) newExpiries.set(key, lastExpiry)
  }
  return endKey
}

// Decides on counters that no one script can reach together: take, and give back on a refusal.
import { Mode, type Reading } from '../../algorithms/types.js'
import { type Adjustment, type Charge, type Group, ignoreStoreError } from '../store.js'
import type { SharedOutcome, Snapshot } from './reply.js'

export interface PartsStore {
  /** Decides on one part. */
  decide(group: Group): Promise<SharedOutcome>
  adjust(adjustments: readonly Adjustment[]): Promise<readonly Reading[]>
  /** Whether the caller has stopped waiting, so that nothing may stay charged. */
  isAbandoned(): boolean
}

/** Charges that can be decided together. */
export type Part = readonly Charge[]

export function partition(
  charges: Part,
  belongTogether: (a: Charge, b: Charge) => boolean,
): Part[] {
  const parts: Charge[][] = []
  for (const charge of charges) {
    const part = parts.find(([first]) => belongTogether(first as Charge, charge))
    if (part === undefined) parts.push([charge])
    else part.push(charge)
  }
  return parts
}

/** The gates go with the first part. It never admits too much, and may briefly refuse too much. */
export async function decideInParts(
  store: PartsStore,
  group: Group,
  parts: readonly Part[],
): Promise<SharedOutcome> {
  if (group.mode === Mode.Peek) return peek(store, group, parts)
  const taken = new Map<Charge, Reading>()
  let grant = Infinity
  for (const part of parts) {
    const charges = part.map((it) => ({ ...it, cost: granted(it, grant) }))
    const gates = part === parts[0] ? group.gates : []
    let outcome: SharedOutcome
    try {
      outcome = await store.decide({ mode: Mode.Reserve, charges, gates })
    } catch (error) {
      giveBack(store, taken, () => 0)
      throw error
    }
    if (outcome.mark !== undefined) return outcome
    if (!outcome.allowed) {
      await giveBack(store, taken, () => 0)
      return explain(await peek(store, { ...group, gates: [] }, parts), group, part, outcome)
    }
    part.forEach((charge, index) => {
      const reading = outcome.readings[index] as Reading
      taken.set(charge, reading)
      if (charge.min < charge.cost) grant = Math.min(grant, reading.charged)
    })
  }
  await giveBack(store, taken, (charge) => granted(charge, grant))
  if (store.isAbandoned()) await giveBack(store, taken, () => 0)
  const readings = group.charges.map((charge) => {
    const reading = taken.get(charge) as Reading
    return group.mode === Mode.Reserve ? reading : { ...reading, stamp: 0 }
  })
  return { allowed: true, readings, mark: undefined, snapshots: undefined }
}

function granted({ cost, min }: Charge, grant: number): number {
  return Math.max(min, Math.min(cost, grant))
}

/** Lowers each charge to `kept`, and corrects its reading. */
async function giveBack(
  store: PartsStore,
  taken: Map<Charge, Reading>,
  kept: (charge: Charge) => number,
): Promise<void> {
  const excess = [...taken].filter(([charge, reading]) => reading.charged > kept(charge))
  const refunds = excess.map(([charge, { charged, stamp }]) => {
    const { rate, subject } = charge
    return { rate, subject, refund: charged - kept(charge), stamp, charge: 0 }
  })
  const after = await ignoreStoreError(store.adjust(refunds), [])
  excess.forEach(([charge, reading], index) => {
    const { available, resetMs } = after[index] ?? reading
    taken.set(charge, { ...reading, available, resetMs, charged: kept(charge) })
  })
}

async function peek(
  store: PartsStore,
  group: Group,
  parts: readonly Part[],
): Promise<SharedOutcome> {
  const outcomes = await Promise.all(
    parts.map((charges, index) =>
      store.decide({ mode: Mode.Peek, charges, gates: index === 0 ? group.gates : [] }),
    ),
  )
  if (outcomes[0]?.mark !== undefined) return outcomes[0]
  const asked = parts.flat()
  const inOrder = <T>(items: T[]): T[] => group.charges.map((it) => items[asked.indexOf(it)] as T)
  return {
    allowed: outcomes.every((it) => it.allowed),
    readings: inOrder(outcomes.flatMap((it) => it.readings)),
    mark: undefined,
    snapshots: inOrder(outcomes.flatMap((it) => it.snapshots as Snapshot[])),
  }
}

/** A refusal, with the other parts as they were seen afterwards. */
function explain(
  seen: SharedOutcome,
  group: Group,
  part: Part,
  refusal: SharedOutcome,
): SharedOutcome {
  const readings = group.charges.map(
    (charge, index) => refusal.readings[part.indexOf(charge)] ?? (seen.readings[index] as Reading),
  )
  return { ...seen, allowed: false, readings }
}

// Sends claims to their store as one all-or-nothing group, and reads the outcome.
import type { Mode, Reading } from '../algorithms/types.js'
import {
  type FoundMark,
  type Gate,
  isStoreError,
  type Outcome,
  type Store,
} from '../stores/store.js'
import { andThen, isPromise, type MaybePromise } from '../support/maybe-promise.js'
import type { Claim, LimitCharge } from './claim.js'
import {
  barred,
  type Decision,
  decisionOf,
  RETRY_HINT_MS,
  tighterOf,
  uncounted,
} from './decision.js'
import { fallbackOf, localShare, rememberForOutage } from './fallback.js'

/** What became of one claim. */
export interface Verdict {
  readonly claim: Claim
  decision: Decision
  /** One for each of the claim's charges, or none if no counter was asked. */
  readonly readings: readonly Reading[]
  /** Where the counters are: the limiter's store, or its local fallback. */
  readonly store: Store
}

const NO_READINGS: readonly Reading[] = []

/**
 * Returns a verdict for each claim, in order. `gates` hold for all the claims, and are checked
 * before their own. Never rejects for a store failure: `onStoreError` decides.
 */
export function applyClaims(
  store: Store,
  claims: readonly Claim[],
  mode: Mode,
  gates: readonly Gate[],
): MaybePromise<Verdict[]> {
  const only = claims.length === 1 ? (claims[0] as Claim) : undefined
  const outcome = store.apply({
    mode,
    charges: only ? only.charges : joined<LimitCharge>([], claims, (it) => it.charges),
    gates: only && gates.length === 0 ? only.gates : joined(gates, claims, (it) => it.gates),
  })
  if (isPromise(outcome)) return verdictsLater(outcome, store, claims, mode, gates)
  return verdictsOf(outcome, store, claims, mode, gates)
}

/** The verdicts once a shared store has answered, or has failed. */
export function verdictsLater(
  outcome: Promise<Outcome>,
  store: Store,
  claims: readonly Claim[],
  mode: Mode,
  gates: readonly Gate[],
): Promise<Verdict[]> {
  return outcome.then(
    (answer) => verdictsOf(answer, store, claims, mode, gates),
    (error: unknown) => withoutStore(error, store, claims, mode, gates),
  )
}

function joined<T>(
  first: readonly T[],
  claims: readonly Claim[],
  itemsOf: (claim: Claim) => readonly T[],
): T[] {
  const items = first.slice()
  for (const claim of claims) {
    for (const item of itemsOf(claim)) items.push(item)
  }
  return items
}

function verdictsOf(
  { readings, mark }: Outcome,
  store: Store,
  claims: readonly Claim[],
  mode: Mode,
  gates: readonly Gate[],
): MaybePromise<Verdict[]> {
  if (mark !== undefined) return obeyMark(mark, store, claims, mode, gates)
  let start = 0
  return claims.map((claim) => {
    const end = start + claim.charges.length
    const own = claims.length === 1 ? readings : readings.slice(start, end)
    start = end
    return { claim, decision: bindingDecision(claim, own), readings: own, store }
  })
}

export function bindingDecision({ by, charges }: Claim, readings: readonly Reading[]): Decision {
  let binding: Decision | undefined
  for (let i = 0; i < charges.length; i++) {
    const decision = decisionOf(by.name, (charges[i] as LimitCharge).rate, readings[i] as Reading)
    binding = binding === undefined ? decision : tighterOf(binding, decision)
  }
  return binding ?? uncounted(by.name, 'unlimited')
}

function withoutReadings(claim: Claim, decision: Decision): Verdict {
  return { claim, decision, readings: NO_READINGS, store: claim.by.store }
}

/** Puts `verdicts`, which answer some of `claims`, in place among the rest. */
function merged(
  claims: readonly Claim[],
  isAnswered: (claim: Claim) => boolean,
  verdicts: Verdict[],
  decideRest: (claim: Claim) => Decision,
): Verdict[] {
  let next = 0
  return claims.map((claim) =>
    isAnswered(claim) ? (verdicts[next++] as Verdict) : withoutReadings(claim, decideRest(claim)),
  )
}

function obeyMark(
  mark: FoundMark,
  store: Store,
  claims: readonly Claim[],
  mode: Mode,
  gates: readonly Gate[],
): MaybePromise<Verdict[]> {
  const gate = joined(gates, claims, (it) => it.gates)[mark.gate] as Gate
  const isMarked = (claim: Claim): boolean => mark.gate < gates.length || claim.gates.includes(gate)

  if (mark.kind === 'exempt') {
    const isCounted = (claim: Claim): boolean => !isMarked(claim)
    const counted = claims.filter(isCounted)
    const verdicts = counted.length === 0 ? [] : applyClaims(store, counted, mode, gates)
    return andThen(verdicts, (answered) =>
      merged(claims, isCounted, answered, ({ by }) => uncounted(by.name, 'exempt')),
    )
  }

  if (!store.sync) rememberForOutage(store, gate, mark)
  const reason = mark.kind === 'ban' ? 'banned' : 'blocked'
  return claims.map((claim) => {
    const decision = isMarked(claim)
      ? barred(claim.by.name, reason, claim.charges[0]?.rate, mark.remainingMs)
      : uncounted(claim.by.name, 'ok')
    return withoutReadings(claim, decision)
  })
}

function withoutStore(
  error: unknown,
  store: Store,
  claims: readonly Claim[],
  mode: Mode,
  gates: readonly Gate[],
): Verdict[] {
  if (!isStoreError(error)) throw error
  const fails = ({ by, charges }: Claim): boolean =>
    by.onStoreError === 'fail' && charges.length > 0
  const anyFails = claims.some(fails)
  const isLocal = ({ by }: Claim): boolean => !anyFails && by.onStoreError === 'local'
  const local = claims.filter(isLocal).map(localShare)
  const answered = applyClaims(fallbackOf(store), local, mode, gates) as Verdict[]
  const verdicts = merged(claims, isLocal, answered, (claim) =>
    fails(claim)
      ? barred(claim.by.name, 'store', claim.charges[0]?.rate, RETRY_HINT_MS)
      : uncounted(claim.by.name, 'store'),
  )
  for (const { claim, decision } of verdicts) {
    decision.degraded = true
    // Too large for this process's share is not too large for the limit.
    if (decision.reason === 'cost' && claim.by.instances > 1) {
      decision.reason = 'limit'
      decision.retryAfterMs = RETRY_HINT_MS
    }
  }
  return verdicts
}

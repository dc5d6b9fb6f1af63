// The one primitive under `take`, `peek` and `reserve`, for one limiter or several at once.
import { Mode } from '../algorithms/types.js'
import { type Gate, ignoreStoreError, type Outcome, type Store } from '../stores/store.js'
import { allOf, andThen, isPromise, type MaybePromise } from '../support/maybe-promise.js'
import { applyClaims, bindingDecision, type Verdict, verdictsLater } from './apply.js'
import type { Claim, Claimant } from './claim.js'
import { type Decision, tighterOf } from './decision.js'
import { isOwnCount } from './key.js'

export interface Ruling {
  /** The decision that binds. A shadow claim's is chosen only if nothing is enforced. */
  readonly decision: Decision
  /** False when every claim was in shadow mode. */
  readonly isEnforced: boolean
  /** One for each claim, in order. When the ruling refuses, those that had room were not charged. */
  readonly verdicts: readonly Verdict[]
}

const NO_GATES: readonly Gate[] = []

/**
 * Decides on one or more claims that share a store. The enforcing ones are charged all or
 * nothing; each shadow claim stands alone. `gates` are further marks that hold for them all.
 */
export function decide(
  claims: readonly Claim[],
  mode: Mode,
  gates: readonly Gate[] = NO_GATES,
): MaybePromise<Ruling> {
  const { store } = (claims[0] as Claim).by
  let hasShadow = false
  for (const { by } of claims) {
    if (by.store !== store) throw new TypeError(`"${by.name}" must share the other limiters' store`)
    hasShadow ||= by.shadow
  }
  const verdicts = hasShadow
    ? applyApart(store, claims, mode, gates)
    : applyClaims(store, claims, mode, gates)
  if (isPromise(verdicts)) return verdicts.then((answered) => conclude(answered, mode))
  return conclude(verdicts, mode)
}

/** The decision on one claim. A shared store's usual answer takes one promise, not three. */
export function decideOne(claim: Claim, mode: Mode): MaybePromise<Decision> {
  const { by, charges, gates } = claim
  const { store } = by
  if (store.submit === undefined || by.shadow) return andThen(decide([claim], mode), decisionIn)
  return new Promise((resolve) => {
    store.submit?.({ mode, charges, gates }, (outcome) => {
      if (isPromise(outcome) || !isFinal(outcome, by)) resolve(concludeOne(outcome, claim, mode))
      else resolve(bindingDecision(claim, outcome.readings))
    })
  })
}

const decisionIn = (ruling: Ruling): Decision => ruling.decision

/** Whether an outcome leaves no mark to obey, no strike to count and nobody to tell. */
function isFinal({ allowed, mark }: Outcome, { bans, events }: Claimant): boolean {
  return !events.active && mark === undefined && (allowed || bans === undefined)
}

async function concludeOne(
  outcome: MaybePromise<Outcome>,
  claim: Claim,
  mode: Mode,
): Promise<Decision> {
  const verdicts = await verdictsLater(
    Promise.resolve(outcome),
    claim.by.store,
    [claim],
    mode,
    NO_GATES,
  )
  return andThen(conclude(verdicts, mode), decisionIn)
}

function applyApart(
  store: Store,
  claims: readonly Claim[],
  mode: Mode,
  gates: readonly Gate[],
): MaybePromise<Verdict[]> {
  const enforcing = claims.filter(({ by }) => !by.shadow)
  const groups = claims.filter(({ by }) => by.shadow).map((claim) => [claim])
  if (enforcing.length > 0) groups.push(enforcing)
  const answers = allOf(groups.map((group) => applyClaims(store, group, mode, gates)))
  return andThen(answers, (answered) => {
    const verdicts = answered.flat()
    return claims.map(({ by }) => verdicts.find(({ claim }) => claim.by === by) as Verdict)
  })
}

function conclude(verdicts: Verdict[], mode: Mode): MaybePromise<Ruling> {
  if (mode !== Mode.Peek && verdicts.some(earnsStrike)) {
    const strikes = allOf(verdicts.filter(earnsStrike).map(strike))
    return andThen(strikes, () => rule(verdicts, mode))
  }
  return rule(verdicts, mode)
}

/** A limit that others can spend, such as a global one, says nothing about this caller. */
function earnsStrike({ claim, decision, readings }: Verdict): boolean {
  const { by, key, charges, gates } = claim
  if (decision.allowed || decision.degraded) return false
  if (by.bans === undefined || by.shadow || !claim.bannable) return false
  return charges.some(({ rate, subject }, index) => {
    const isOwn = subject === gates[0]?.subject || isOwnCount(key, rate.per)
    return isOwn && (readings[index]?.retryAfterMs ?? 0) > 0
  })
}

function strike({ claim, decision }: Verdict): MaybePromise<void> {
  const banned = ignoreStoreError(claim.by.bans?.strike(claim) ?? 0, 0)
  return andThen(banned, (forMs) => {
    decision.retryAfterMs = Math.max(decision.retryAfterMs, forMs)
  })
}

function letThrough(decision: Decision): void {
  decision.wouldRefuse = !decision.allowed
  decision.allowed = true
  decision.retryAfterMs = 0
  decision.delayMs = 0
}

function rule(verdicts: Verdict[], mode: Mode): Ruling {
  let enforced: Decision | undefined
  let shadowed: Decision | undefined
  for (const { claim, decision } of verdicts) {
    if (claim.by.shadow) {
      letThrough(decision)
      if (!shadowed?.wouldRefuse) shadowed = decision
    } else {
      enforced = enforced === undefined ? decision : tighterOf(enforced, decision)
    }
  }
  if (enforced?.allowed && shadowed?.wouldRefuse) enforced = { ...enforced, wouldRefuse: true }
  const decision = enforced ?? (shadowed as Decision)
  if (mode !== Mode.Peek) {
    for (const verdict of verdicts) {
      if (verdict.claim.by.events.active) announce(verdict, decision.allowed)
    }
  }
  return { decision, isEnforced: enforced !== undefined, verdicts }
}

function announce(verdict: Verdict, isAllowedOverall: boolean): void {
  const { claim, decision } = verdict
  const refuses = !decision.allowed || decision.wouldRefuse
  if (!refuses && !isAllowedOverall) return
  claim.by.events.emit('verdict', verdict)
  const event = { key: claim.key, plan: claim.plan, cost: claim.cost, decision }
  claim.by.events.emit('decision', event)
  if (refuses) claim.by.events.emit('refused', event)
}

// The only code of the monitor that runs for every request.
import type { Reading } from '../algorithms/types.js'
import type { Client } from '../http/address/client.js'
import type { Objection, PolicyEvents } from '../http/events.js'
import type { Rule } from '../http/rule.js'
import type { Visit } from '../http/visit.js'
import type { Verdict } from '../limiter/apply.js'
import type { Claimant } from '../limiter/claim.js'
import { type Key, subjectOf } from '../limiter/key.js'
import type { Limiter } from '../limiter/limiter.js'
import type { Gate } from '../stores/store.js'
import type { Counts, Outcomes } from './counts.js'
import type { Refusal } from './refusal.js'
import { type AnyPolicy, isPolicy, type Source } from './watched.js'

export interface Findings {
  refused(refusal: Refusal): void
  /** An allowed call's readings. `caller` gives its key with the parts named. */
  allowed: ((verdict: Verdict, caller: (verdict: Verdict) => Key) => void) | undefined
}

const LONGEST_KEPT_SUBJECT = 2048
const TOO_MANY_REQUESTS = 429

function subjectOfVerdict({ claim }: Verdict): string {
  return (claim.gates[0] as Gate).subject
}

function spentBy(verdict: Verdict): string | undefined {
  const { claim, decision, readings } = verdict
  if (decision.reason === 'banned') return subjectOfVerdict(verdict)
  return claim.charges[readings.findIndex((it: Reading) => it.retryAfterMs > 0)]?.subject
}

/** Turns the events of policies and limiters into counts and findings. */
export class Observer {
  /** The rule of each limiter of a policy. */
  private readonly rules = new WeakMap<Claimant, Rule<never>>()
  /** Every limiter that is listened to, on its own or as a rule's. */
  private readonly limiters = new WeakSet<Claimant>()

  constructor(
    private readonly counts: Counts,
    private readonly findings: Findings,
  ) {}

  /** Returns the functions that end the listening. */
  listenTo(source: Source): (() => void)[] {
    return isPolicy(source) ? this.listenToPolicy(source) : this.listenToLimiter(source)
  }

  private listenToLimiter(limiter: Limiter): (() => void)[] {
    if (this.limiters.has(limiter)) return []
    this.limiters.add(limiter)
    const onVerdict = (verdict: Verdict): void => {
      // The policy's ruling reports it, but has no readings for limits that a step spends.
      if (verdict.claim.isForRequest && this.rules.has(limiter)) {
        if (this.rules.get(limiter)?.step !== undefined) this.checkQuota(verdict)
        return
      }
      const { allowed, wouldRefuse } = verdict.decision
      add(this.counts.requests, allowed, wouldRefuse)
      this.onVerdict(verdict, undefined)
    }
    return [limiter.on('verdict', onVerdict), ...this.listenToRareEvents(limiter)]
  }

  private listenToPolicy(policy: AnyPolicy): (() => void)[] {
    const stops = [
      policy.events.on('ruling', (event) => this.onRuling(event)),
      policy.events.on('denied', ({ client }) => this.onDenied(policy, client)),
    ]
    for (const rule of policy.rules.byName.values()) {
      if (rule.isExempt) continue
      const { limiter } = rule.quota
      this.rules.set(limiter, rule)
      stops.push(...this.listenToLimiter(limiter))
      if (limiter.bans !== undefined) stops.push(...this.listenToRareEvents(rule.quota.ceiling))
    }
    return stops
  }

  private listenToRareEvents(limiter: Limiter): (() => void)[] {
    const counts = this.counts.of(limiter.name)
    return [
      limiter.on('ban', () => counts.bans++),
      limiter.on('unknownPlan', () => counts.unknownPlans++),
    ]
  }

  private onRuling({ visit, ruling, objections }: PolicyEvents<never>['ruling']): void {
    let { allowed, wouldRefuse } = ruling.decision
    for (const objection of objections) {
      if (objection.result.reply === undefined) wouldRefuse = true
      else allowed = false
      this.onObjection(visit, objection)
    }
    add(this.counts.requests, allowed, wouldRefuse)
    for (const verdict of ruling.verdicts) {
      const { decision } = verdict
      const hadRoom = decision.allowed && !decision.wouldRefuse
      if (hadRoom && (!allowed || (objections.length > 0 && objects(objections, verdict)))) continue
      this.onVerdict(verdict, visit.client)
    }
  }

  private onVerdict(verdict: Verdict, client: Client | undefined): void {
    const { claim, decision } = verdict
    const counts = this.counts.of(claim.by.name)
    if (decision.degraded) counts.degraded += 1
    if (decision.allowed && !decision.wouldRefuse) {
      counts.allowed += 1
      this.checkQuota(verdict)
      return
    }
    this.onRefusal(subjectOfVerdict(verdict), {
      rule: claim.by.name,
      reason: decision.reason,
      isShadow: decision.wouldRefuse,
      caller: this.callerOf(verdict),
      plan: claim.plan,
      store: claim.by.store,
      client,
      spent: decision.degraded ? undefined : spentBy(verdict),
    })
  }

  private checkQuota(verdict: Verdict): void {
    this.findings.allowed?.(verdict, this.callerOf)
  }

  private onObjection(visit: Visit<never>, { rule, result }: Objection<never>): void {
    const { limiter, by } = rule.quota
    const { key } = by.of(visit)
    const subject = subjectOf(key)
    const isOwnDoing =
      result.reply?.status === TOO_MANY_REQUESTS &&
      result.decision?.reason !== 'blocked' &&
      limiter.plans.counters.every(({ per }) => per !== 'global' && per !== 'org')
    this.onRefusal(subject, {
      rule: rule.name,
      reason: result.decision?.reason ?? 'rule',
      isShadow: result.reply === undefined,
      caller: named(key, by.names[0]),
      plan: undefined,
      store: limiter.store,
      client: visit.client,
      spent: isOwnDoing ? subject : undefined,
    })
  }

  private onDenied({ store }: AnyPolicy, client: Client): void {
    this.counts.requests.refused += 1
    this.onRefusal(client.key, {
      rule: 'deny list',
      reason: 'denied',
      isShadow: false,
      caller: { ip: client.key },
      plan: undefined,
      store,
      client,
      spent: undefined,
    })
  }

  private onRefusal(subject: string, facts: Omit<Refusal, 'id'>): void {
    const { rule, reason, isShadow, plan, store, client } = facts
    const counts = this.counts.of(rule)
    add(counts, isShadow, isShadow)
    if (!isShadow) counts.reasons[reason] = (counts.reasons[reason] ?? 0) + 1

    const isKept = subject.length <= LONGEST_KEPT_SUBJECT
    const id = `${rule}\n${isKept ? subject : store.digest(subject)}`
    const caller = isKept ? facts.caller : undefined
    const isSpentKept = (facts.spent?.length ?? 0) <= LONGEST_KEPT_SUBJECT
    const spent = isSpentKept ? facts.spent : store.digest(facts.spent as string)
    this.findings.refused({ id, rule, reason, isShadow, caller, plan, store, client, spent })
  }

  private readonly callerOf = ({ claim }: Verdict): Key => {
    if (!claim.isForRequest) return claim.key
    // A limiter that is no rule's is a ceiling, which counts addresses, unless it is watched alone.
    const [part] = this.rules.get(claim.by)?.quota.by.names ?? []
    return part === undefined && this.limiters.has(claim.by) ? claim.key : named(claim.key, part)
  }
}

function add(outcomes: Outcomes, allowed: boolean, wouldRefuse: boolean): void {
  if (!allowed) outcomes.refused += 1
  else if (wouldRefuse) outcomes.wouldRefuse += 1
  else outcomes.allowed += 1
}

function objects(objections: readonly Objection<never>[], { claim }: Verdict): boolean {
  return objections.some(({ rule }) => rule.name === claim.by.name)
}

/** A rule's key with its parts named, as marks that hold for a whole policy name them. */
function named(key: Key, part = 'ip'): Key {
  if (typeof key !== 'object') return { [part]: key }
  return key.preflight === undefined ? key : { ip: key.preflight }
}

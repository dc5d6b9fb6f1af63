import { Mode } from '../algorithms/types.js'
import type { Claim } from '../limiter/claim.js'
import { decide, type Ruling } from '../limiter/decide.js'
import type { Limiter } from '../limiter/limiter.js'
import { defaultStore } from '../stores/memory/default-store.js'
import type { Store } from '../stores/store.js'
import { Emitter } from '../support/emitter.js'
import { consoleLogger, warnOnce } from '../support/logger.js'
import { andThen, isPromise, type MaybePromise } from '../support/maybe-promise.js'
import { callback, checkOptions, invalid, isRecord } from '../support/options.js'
import { type Client, Proxies } from './address/client.js'
import { Ranges } from './address/ranges.js'
import { Answers, UNCOUNTED } from './answers.js'
import { isPreflight } from './cors.js'
import type { PolicyEvents } from './events.js'
import type { Admission, RequestView } from './exchange.js'
import type { Identity } from './identity.js'
import type { PolicyOptions, PolicySettings, RuleOptions } from './options.js'
import { jsonReply, REFUSAL_OPTIONS, Refusals } from './refusal.js'
import { RULE_OPTIONS, type Rule } from './rule.js'
import type { RuleKind } from './rule-kind.js'
import { RuleSet } from './rule-set.js'
import { isStacked } from './stacking.js'
import { gatesOfCaller, type Visit } from './visit.js'

/** Options that a policy passes on to its rules. */
const RULE_DEFAULTS = ['onStoreError', 'instances', 'shadow', ...REFUSAL_OPTIONS]
const OWN_OPTIONS = [
  'store',
  'trustProxy',
  'addressHeader',
  'exempt',
  'deny',
  'identify',
  'headers',
  'cors',
  'stale',
  'logger',
]
export const POLICY_OPTIONS: readonly string[] = ['rules', ...OWN_OPTIONS, ...RULE_DEFAULTS]

const NO_VERDICTS: Ruling['verdicts'] = []

function picked(options: object, isWanted: (name: string) => boolean): object {
  return Object.fromEntries(Object.entries(options).filter(([name]) => isWanted(name)))
}

/** Matches a request to rules, finds who sent it, decides, and says what to answer. */
export class Policy<Request = unknown> {
  readonly store: Store
  readonly rules: RuleSet<Request>
  readonly proxies: Proxies
  readonly exempt: Ranges
  readonly deny: Ranges
  readonly events: Emitter<PolicyEvents<Request>> = new Emitter()
  private readonly identify: PolicySettings<Request>['identify']
  private readonly answers: Answers<Request>

  constructor(options: PolicyOptions<Request>, kinds: readonly RuleKind[] = []) {
    const hasRules = isRecord(options) && 'rules' in options
    const singleRule = [...RULE_OPTIONS, ...kinds.map((it) => it.option)]
    checkOptions(
      options,
      hasRules ? POLICY_OPTIONS : [...new Set([...POLICY_OPTIONS, ...singleRule])],
      [],
    )
    if (hasRules && !Array.isArray(options.rules)) throw invalid(['rules'], 'a list', options.rules)
    const { logger = consoleLogger, store = defaultStore(logger) } = options
    if (typeof store?.apply !== 'function') throw invalid(['store'], 'a Headgate store', store)

    this.store = store
    this.proxies = new Proxies(options, logger)
    this.exempt = new Ranges(options.exempt, ['exempt'])
    this.deny = new Ranges(options.deny, ['deny'])
    this.identify = callback(options.identify, ['identify'])
    this.answers = new Answers(options, store, this.events)
    // Checked here, so that an error is not blamed on the first rule that inherits it.
    new Refusals(options)

    const defaults = picked(options, (name) => RULE_DEFAULTS.includes(name))
    const rules = hasRules
      ? (options.rules as RuleOptions<Request>[])
      : (picked(options, (name) => !OWN_OPTIONS.includes(name)) as RuleOptions<Request>)
    this.rules = new RuleSet(rules, { store, logger, warn: warnOnce(logger), kinds, defaults })
    const unmet = [...this.rules.byName.values()].find((it) => it.quota.by.needsIdentity)
    if (unmet !== undefined && this.identify === undefined) {
      logger.warn(`nothing identifies callers, so rule "${unmet.name}" counts them all by address`)
    }
  }

  /** A rule's limiter. Its keys are the values of `by`, or `{ ip }` for callers who have none. */
  limiter(name: string): Limiter {
    const limiter = this.rules.byName.get(name)?.quota.limiter
    if (limiter !== undefined) return limiter
    throw invalid(['name'], `one of ${[...this.rules.byName.keys()].join(', ')}`, name)
  }

  /** Decides, and waits out a leaky bucket's delay. It throws only what users' functions do. */
  admit(request: RequestView<Request>): MaybePromise<Admission> {
    const checked = this.check(request)
    return isPromise(checked) ? checked.then((it) => this.delayed(it)) : this.delayed(checked)
  }

  /** Like `admit`, without the wait. */
  check(request: RequestView<Request>): MaybePromise<Admission> {
    if (this.answers.stack.hasSeen(request)) return UNCOUNTED
    const client = this.proxies.clientOf(request)
    if (client.address !== undefined) {
      if (this.deny.covers(client.address)) {
        this.events.emit('denied', { request, client })
        return this.answers.refuse(request, jsonReply(403, { error: 'Forbidden' }))
      }
      if (this.exempt.has(client.address)) return UNCOUNTED
    }
    const rules = this.rules.match(request)
    if (rules === undefined) {
      return this.answers.refuse(request, jsonReply(400, { error: 'Ambiguous path' }))
    }
    if (rules[0]?.isExempt ?? true) return UNCOUNTED
    const visit = this.visitOf(request, client)
    return isPromise(visit) ? visit.then((it) => this.judge(it, rules)) : this.judge(visit, rules)
  }

  /** Finds who sent a request. A preflight carries no credentials, so it has no identity. */
  visitOf(request: RequestView<Request>, client: Client): MaybePromise<Visit<Request>> {
    const preflight = isPreflight(request)
    if (preflight || this.identify === undefined) {
      return { request, client, identity: undefined, isPreflight: preflight }
    }
    return andThen(this.identify(request.native), (found) => {
      const identity = (found ?? undefined) as Identity | undefined
      if (identity !== undefined && !isRecord(identity)) {
        throw invalid(['identify'], 'an object such as { user }, or nothing', identity)
      }
      return { request, client, identity, isPreflight: false }
    })
  }

  private judge(visit: Visit<Request>, rules: readonly Rule<Request>[]): MaybePromise<Admission> {
    const askedAt = this.store.clock.now()
    const ruling = rules.length === 1 ? this.ruleAlone(visit, rules[0] as Rule<Request>) : undefined
    if (ruling === undefined) return this.judgeInFull(visit, rules, askedAt)
    return this.answers.to(visit, rules, ruling, false, askedAt)
  }

  /** The commonest case needs no claims: one plain rule, no marks, and nobody to tell details. */
  private ruleAlone(visit: Visit<Request>, rule: Rule<Request>): Ruling | undefined {
    if (!rule.isPlain || !this.store.isUnmarked || this.events.active) return undefined
    if (visit.isPreflight || visit.identity?.unverified || isStacked(visit.request))
      return undefined
    return { decision: rule.take(visit), isEnforced: true, verdicts: NO_VERDICTS }
  }

  private judgeInFull(
    visit: Visit<Request>,
    rules: readonly Rule<Request>[],
    askedAt: number,
  ): MaybePromise<Admission> {
    const claims: Claim[] = []
    let needsHold = false
    for (const rule of rules) {
      rule.claim(visit, claims)
      needsHold ||= rule.needsHold
    }
    const decided = decide(claims, needsHold ? Mode.Reserve : Mode.Take, gatesOfCaller(visit))
    return andThen(decided, (ruling) => this.answers.to(visit, rules, ruling, needsHold, askedAt))
  }

  private delayed(admission: Admission): MaybePromise<Admission> {
    if (admission.delayMs === 0) return admission
    return new Promise((resolve) => {
      this.store.clock.after(admission.delayMs, () => resolve(admission))
    })
  }
}

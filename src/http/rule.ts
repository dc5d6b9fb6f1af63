import type { Claim } from '../limiter/claim.js'
import type { Decision } from '../limiter/decision.js'
import { LIMITER_OPTIONS } from '../limiter/limiter.js'
import { parseName } from '../limiter/parse-limit.js'
import type { Store } from '../stores/store.js'
import type { Logger } from '../support/logger.js'
import {
  ConfigError,
  checkOptions,
  flag,
  invalid,
  oneOf,
  oneOrMany,
  wholeNumber,
  within,
} from '../support/options.js'
import type { RuleOptions } from './options.js'
import { Quota } from './quota.js'
import { REFUSAL_OPTIONS, Refusals } from './refusal.js'
import { type Pattern, parsePattern } from './routes/pattern.js'
import type { RuleKind, Step } from './rule-kind.js'
import type { Visit } from './visit.js'

export const RULE_OPTIONS: readonly string[] = [
  ...LIMITER_OPTIONS.filter((name) => name !== 'store'),
  ...REFUSAL_OPTIONS,
  'match',
  'exempt',
  'by',
  'unverified',
  'ceiling',
  'cost',
  'countOnly',
  'onLimit',
]

/** What a rule gets from its policy. */
export interface Surroundings<Request> {
  readonly store: Store
  readonly logger: Logger
  readonly warn: (topic: string, message: string) => void
  readonly kinds: readonly RuleKind[]
  readonly defaults: Partial<RuleOptions<Request>>
}

function withoutUndefined<T extends object>(options: T): T {
  return Object.fromEntries(Object.entries(options).filter(([, it]) => it !== undefined)) as T
}

/** One checked rule of a policy. */
export class Rule<Request = unknown> {
  readonly name: string
  readonly patterns: readonly Pattern[]
  /** A `match` given as a function. Its pattern is then every request. */
  readonly test: ((request: Request) => boolean) | undefined
  readonly isExempt: boolean
  /** Unlimited for a rule that has no limits. */
  readonly quota: Quota<Request>
  readonly countOnly: RuleOptions['countOnly']
  readonly servesStale: boolean
  readonly refusals: Refusals<Request>
  readonly step: Step<Request> | undefined
  /** Whether its charge may have to be corrected when the work ends. */
  readonly needsHold: boolean
  /** Whether `take` can stand for `claim`, given a verified or anonymous caller with no marks. */
  readonly isPlain: boolean
  private readonly cost: number | ((request: Request) => number)
  /** What the policy itself charges: `quota`, unless the step spends that. */
  private readonly charged: Quota<Request>

  constructor(given: RuleOptions<Request>, surroundings: Surroundings<Request>) {
    const { store, logger, warn, kinds, defaults } = surroundings
    checkOptions(given, [...RULE_OPTIONS, ...kinds.map((it) => it.option)], [])
    const settingsOf = (it: RuleKind): unknown => (given as never)[it.option]
    const [kind, secondKind] = kinds.filter((it) => (settingsOf(it) ?? false) !== false)
    if (secondKind) throw new ConfigError([secondKind.option], `cannot go with ${kind?.option}`)
    const rule = { ...withoutUndefined(defaults), ...kind?.defaults, ...withoutUndefined(given) }

    this.name = parseName(rule.name, ['name'])
    this.test = typeof rule.match === 'function' ? rule.match : undefined
    const routes = typeof rule.match === 'function' ? '/*' : (rule.match ?? '/*')
    this.patterns = oneOrMany(routes, ['match'], parsePattern)
    if (this.patterns.length === 0) throw invalid(['match'], 'at least one route', rule.match)
    this.isExempt = flag(rule.exempt, ['exempt'])
    if (this.isExempt) checkOptions(given, ['name', 'match', 'exempt'], [])
    if (this.isExempt && !rule.match) throw invalid(['match'], 'the routes to exempt', rule.match)

    const { cost = 1, countOnly, onLimit = 'refuse' } = rule
    this.cost = typeof cost === 'function' ? cost : wholeNumber(cost, ['cost'])
    this.countOnly = countOnly && oneOf(countOnly, ['failed', 'successful'] as const, ['countOnly'])
    this.servesStale = oneOf(onLimit, ['refuse', 'stale'], ['onLimit']) === 'stale'
    this.refusals = new Refusals(rule)
    const unlimited = (): Quota<Request> => {
      return new Quota({ name: rule.name, shadow: rule.shadow, limits: 'unlimited' }, store, warn)
    }
    const needsLimits = kind === undefined ? !this.isExempt : kind.spendsLimits
    const hasLimits = needsLimits || rule.limits !== undefined || rule.plans !== undefined
    this.quota = hasLimits ? new Quota(rule, store, warn) : unlimited()
    this.charged = kind?.spendsLimits ? unlimited() : this.quota

    const context = { rule, quota: this.quota, store, logger }
    this.step = kind && within([kind.option], () => kind.compile(settingsOf(kind), context))
    const hasLeases = this.charged.limiter.hasLeases
    this.needsHold = hasLeases || this.countOnly !== undefined || this.step !== undefined
    this.isPlain = this.quota.isPlain && !this.needsHold && !this.servesStale
  }

  /** Adds what the policy charges a request under this rule to `claims`. */
  claim(visit: Visit<Request>, claims: Claim[]): void {
    this.charged.claim(visit, visit.isPreflight ? 1 : this.costOf(visit), claims)
  }

  take(visit: Visit<Request>): Decision {
    return this.quota.take(visit, this.costOf(visit))
  }

  /** Whether `claim` is one of this rule's. */
  made({ by }: Claim): boolean {
    return this.charged.owns(by)
  }

  private costOf({ request }: Visit<Request>): number {
    const { cost } = this
    return typeof cost === 'number' ? cost : wholeNumber(cost(request.native), ['cost'])
  }
}

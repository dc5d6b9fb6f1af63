import type { Claim, Claimant } from '../limiter/claim.js'
import type { Decision } from '../limiter/decision.js'
import type { Key } from '../limiter/key.js'
import { Limiter } from '../limiter/limiter.js'
import type { LimiterOptions, ReserveOptions } from '../limiter/options.js'
import type { Store } from '../stores/store.js'
import { flag, invalid, MAX_UNITS, within } from '../support/options.js'
import { CountedBy, PART_NAMES } from './counted-by.js'
import type { Identity } from './identity.js'
import type { RuleOptions } from './options.js'
import type { Visit } from './visit.js'

type Overrides = Readonly<Record<string, number>>

/** Room for the people behind one office address, and little for a script that invents keys. */
const CEILING_FACTOR = 10

/** A rule's limits: its limiter, and how a request becomes claims on it. */
export class Quota<Request = unknown> {
  readonly limiter: Limiter
  readonly by: CountedBy<Request>
  /** Whether the limiter's own `take` answers at once, and does all that a claim would. */
  readonly isPlain: boolean
  private readonly hasParts: boolean
  private readonly ceilingOptions: LimiterOptions
  private readonly ceilingOverrides: Overrides | undefined
  private ceilingLimiter: Limiter | undefined

  constructor(
    rule: RuleOptions<Request>,
    store: Store,
    private readonly warn: (topic: string, message: string) => void,
  ) {
    const { name, limits, plans, defaultPlan, ban, shadow, onStoreError, instances } = rule
    const shared = { store, ban, shadow, onStoreError, instances }
    this.limiter = new Limiter({ name, limits, plans, defaultPlan, ...shared })
    this.by = new CountedBy(rule.by ?? 'ip', flag(rule.unverified, ['unverified']))
    this.hasParts = this.checkParts()
    this.isPlain = store.sync && !(this.hasParts || shadow || ban || rule.unverified)

    const ceilingName = `${this.limiter.name.slice(0, 80)} ceiling`
    if (rule.ceiling === undefined) {
      const scaled = this.limiter.plans.fallback.limits.map((it) => {
        return [it.name, Math.min(MAX_UNITS, it.limit * CEILING_FACTOR)]
      })
      this.ceilingOverrides = Object.fromEntries(scaled)
      this.ceilingOptions = { name: ceilingName, limits, plans, defaultPlan, ...shared }
    } else {
      this.ceilingOptions = { name: ceilingName, limits: rule.ceiling, ...shared }
      within(['ceiling'], () => this.ceiling)
    }
  }

  /** Counts each address's unverified callers and preflights. Most rules never need it. */
  get ceiling(): Limiter {
    this.ceilingLimiter ??= new Limiter(this.ceilingOptions)
    return this.ceilingLimiter
  }

  owns(claimant: Claimant): boolean {
    return claimant === this.limiter || claimant === this.ceilingLimiter
  }

  /** Adds to `claims` what a request asks of this rule: one claim, or two if it is unverified. */
  claim(visit: Visit<Request>, cost: number, claims: Claim[], min?: number): void {
    const { client, identity } = visit
    if (visit.isPreflight) {
      claims.push(this.underCeiling(visit, { preflight: client.key }, 1, 1))
      return
    }
    const counted = this.by.of(visit)
    const isTrusted = identity !== undefined && !identity.unverified && counted.as !== 'unverified'
    const options = isTrusted ? this.choiceOf(identity, cost, min) : { cost, min }
    const parts = this.hasParts ? (per: string): Key => this.by.part(visit, per) : undefined
    const claim = this.limiter.claim(counted.key, options, parts)
    claim.bannable = counted.as !== 'address' || !client.isShared
    claim.isForRequest = true
    claims.push(claim)
    if (counted.as === 'unverified') claims.push(this.underCeiling(visit, client.key, cost, min))
  }

  /** Only if `isPlain`, and for a caller who is not unverified. */
  take(visit: Visit<Request>, cost: number): Decision {
    const { identity } = visit
    const choice = identity && this.choiceOf(identity, cost)
    const options = choice ?? (cost === 1 ? undefined : { cost })
    return this.limiter.take(this.by.of(visit).key, options) as Decision
  }

  private underCeiling({ client }: Visit<Request>, key: Key, cost: number, min?: number): Claim {
    const options = { cost, min, overrides: this.ceilingOverrides }
    const claim = this.ceiling.claim(key, options, () => key)
    claim.bannable = !client.isShared
    claim.isForRequest = true
    return claim
  }

  private choiceOf(identity: Identity, cost: number, min?: number): ReserveOptions {
    const { plan, overrides, anchor } = identity
    const { name, plans } = this.limiter
    if (plan !== undefined && plans.fallback.name !== undefined && !plans.byName.has(plan)) {
      const given = JSON.stringify(String(plan).slice(0, 60))
      this.warn(
        `plan ${name}`,
        `rule "${name}" has no plan ${given}; used "${plans.fallback.name}"`,
      )
    }
    return { cost, min, plan, anchor, overrides: overrides ? this.ownOf(overrides) : undefined }
  }

  /** A customer's numbers are for that customer's counters: they never loosen an address's. */
  private ownOf(overrides: Overrides): Overrides {
    const own: Record<string, number> = {}
    for (const { name, per } of this.limiter.plans.counters) {
      const isShared = per === undefined ? this.by.isAddressAlone : per === 'ip' || per === 'global'
      if (!isShared && Object.hasOwn(overrides, name)) own[name] = overrides[name] as number
    }
    return own
  }

  private checkParts(): boolean {
    const parts = this.limiter.plans.counters.flatMap((it) => it.per ?? [])
    const known: string[] = [...PART_NAMES, 'global']
    const unknown = parts.find((per) => !known.includes(per))
    if (unknown === undefined) return parts.length > 0
    const option = this.limiter.plans.fallback.name === undefined ? 'limits' : 'plans'
    throw invalid([option], `"per" to be one of ${known.join(', ')}`, unknown)
  }
}

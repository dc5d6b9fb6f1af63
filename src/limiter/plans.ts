import { Kind } from '../algorithms/types.js'
import type { Restrictions } from '../stores/store.js'
import { ConfigError, invalid, isRecord, type OptionPath, oneOrMany } from '../support/options.js'
import { compileLimit, type Limit } from './limit.js'
import { type ParsedLimit, parseLimit } from './parse-limit.js'

export interface Plan {
  /** Undefined for a limiter that has `limits` and no plans. */
  readonly name: string | undefined
  /** Empty for an unlimited plan. */
  readonly limits: readonly Limit[]
  /** The plan's only limit, if that simply counts the cost on the whole key. */
  readonly sole: Limit | undefined
}

export interface Plans {
  readonly byName: ReadonlyMap<string, Plan>
  readonly fallback: Plan
  /** Every counter of every plan, once. */
  readonly counters: readonly Limit[]
}

interface PlanOptions {
  limits?: unknown
  plans?: unknown
  defaultPlan?: unknown
}

type Draft = [name: string | undefined, limits: ParsedLimit[]]

/** Up to here a counter's estimate is poor, and a log is small. */
const LARGEST_DEFAULT_LOG = 20
const MOST_LIMITS = 32

function parseLimits(given: unknown, path: OptionPath): ParsedLimit[] {
  if (typeof given === 'string' && given.trim().toLowerCase() === 'unlimited') return []
  const limits = oneOrMany(given, path, parseLimit)
  if (limits.length > 0 && limits.length <= MOST_LIMITS) return limits
  throw invalid(path, `from 1 to ${MOST_LIMITS} limits such as "100/min", or "unlimited"`, given)
}

function parseDrafts({ limits, plans }: PlanOptions): Draft[] {
  if (plans === undefined) return [[undefined, parseLimits(limits, ['limits'])]]
  if (limits !== undefined) throw new ConfigError(['plans'], 'give either limits or plans')
  if (!isRecord(plans) || Object.keys(plans).length === 0) {
    throw invalid(['plans'], 'plan names with their limits', plans)
  }
  return Object.entries(plans).map(([name, given]) => [name, parseLimits(given, ['plans', name])])
}

/** A rolling limit gets one algorithm in every plan, so that a change of plan keeps the count. */
function kindChooser(drafts: Draft[], restrictions?: Restrictions): (limit: ParsedLimit) => Kind {
  const identity = ({ name, per, period }: ParsedLimit): string => `${name}\n${per}\n${period}`
  const large = new Set(
    drafts
      .flatMap(([, limits]) => limits)
      .filter((it) => it.kind === undefined && it.limit > LARGEST_DEFAULT_LOG)
      .map(identity),
  )
  const isKept = (kind: Kind): boolean => restrictions?.kinds.includes(kind) ?? true
  return (limit) => {
    const wantsLog = isKept(Kind.SlidingLog) && !large.has(identity(limit))
    const kind = limit.kind ?? (wantsLog ? Kind.SlidingLog : Kind.SlidingWindow)
    if (isKept(kind)) return kind
    throw new ConfigError(
      limit.path,
      `this limit is not available, because ${restrictions?.reason}`,
    )
  }
}

function checkTogether(limits: Limit[], parsed: ParsedLimit[]): void {
  limits.forEach((limit, index) => {
    const { path, isNamed } = parsed[index] as ParsedLimit
    const earlier = limits.slice(0, index)
    if (earlier.some((it) => it.id === limit.id || (isNamed && it.name === limit.name))) {
      throw new ConfigError(path, `duplicate counter "${limit.name}"; give each limit its own name`)
    }
    if (limit.queue > 0 && earlier.some((it) => it.queue > 0)) {
      throw new ConfigError(path, 'expected one limit with a queue at most: two do not compose')
    }
  })
}

/** The tightest rate of a plan in units a millisecond, then its fewest slots. */
function generosity({ limits }: Plan): [number, number] {
  const rates = limits.filter((it) => it.kind !== Kind.Lease).map((it) => it.limit / it.window)
  const slots = limits.filter((it) => it.kind === Kind.Lease).map((it) => it.limit)
  return [Math.min(...rates), Math.min(...slots)]
}

function lowerOf(a: Plan, b: Plan): Plan {
  const [rateA, slotsA] = generosity(a)
  const [rateB, slotsB] = generosity(b)
  return rateB < rateA || (rateB === rateA && slotsB < slotsA) ? b : a
}

function chooseFallback(plans: Plan[], defaultPlan: unknown): Plan {
  if (defaultPlan === undefined) return plans.reduce(lowerOf)
  const plan = plans.find((it) => it.name === defaultPlan)
  if (plan !== undefined) return plan
  const names = plans.map((it) => it.name).join(', ')
  throw invalid(['defaultPlan'], names ? `one of ${names}` : 'plans to choose from', defaultPlan)
}

export function compilePlans(
  limiterName: string,
  options: PlanOptions,
  restrictions?: Restrictions,
): Plans {
  const drafts = parseDrafts(options)
  const kindOf = kindChooser(drafts, restrictions)
  const plans = drafts.map(([name, parsed]): Plan => {
    const limits = parsed.map((it) => compileLimit(limiterName, it, kindOf(it)))
    checkTogether(limits, parsed)
    const isSimple = limits.length === 1 && !limits[0]?.per && !limits[0]?.countsCalls
    return { name, limits, sole: isSimple ? limits[0] : undefined }
  })
  const counters = new Map(plans.flatMap((plan) => plan.limits).map((it) => [it.id, it]))
  return {
    byName: new Map(plans.flatMap((plan) => (plan.name === undefined ? [] : [[plan.name, plan]]))),
    fallback: chooseFallback(plans, options.defaultPlan),
    counters: [...counters.values()],
  }
}

import { Kind, Mode, type Reading } from '../algorithms/types.js'
import { defaultStore } from '../stores/memory/default-store.js'
import type { MemoryStore } from '../stores/memory/memory-store.js'
import type { Store } from '../stores/store.js'
import { Emitter, type Listener } from '../support/emitter.js'
import { allOf, andThen, type MaybePromise } from '../support/maybe-promise.js'
import { ConfigError, checkOptions, flag, invalid, oneOf, wholeNumber } from '../support/options.js'
import type { Verdict } from './apply.js'
import { Bans } from './bans.js'
import {
  chargeOf,
  checkOverrides,
  costOf,
  limitFor,
  type PartSource,
  subjectFor,
} from './charges.js'
import type { Claim, Claimant, LimitCharge, StoreErrorPolicy } from './claim.js'
import { decide, decideOne } from './decide.js'
import { type Decision, decisionOf, remainingOf } from './decision.js'
import { type LimiterEvents, STORE_EVENTS } from './events.js'
import { forgetLocally } from './fallback.js'
import { gatesOf, hasPart, isOwnCount, type Key, subjectOf } from './key.js'
import type { Limit } from './limit.js'
import { gateOf, liftMark, type MarkOptions, placeMark } from './marks.js'
import type {
  Answer,
  Hold,
  LimiterOptions,
  PlanChoice,
  ReserveOptions,
  TakeOptions,
  Usage,
} from './options.js'
import { parseName } from './parse-limit.js'
import { compilePlans, type Plan, type Plans } from './plans.js'
import { type Receipt, Reservation } from './reservation.js'

export const LIMITER_OPTIONS: readonly string[] = [
  'name',
  'limits',
  'plans',
  'defaultPlan',
  'store',
  'onStoreError',
  'instances',
  'shadow',
  'ban',
]
const CHOICE_OPTIONS = ['plan', 'overrides', 'anchor']
const TAKE_OPTIONS = ['cost', ...CHOICE_OPTIONS]
const RESERVE_OPTIONS = ['min', ...TAKE_OPTIONS]
const NO_OPTIONS = {}

export class Limiter<S extends Store = Store, PlanName extends string = string>
  implements Claimant
{
  readonly name: string
  readonly store: S
  readonly shadow: boolean
  readonly onStoreError: StoreErrorPolicy
  /** False when `onStoreError` is only the default, which a use case may make stricter. */
  readonly choseOnStoreError: boolean
  readonly instances: number
  readonly plans: Plans
  readonly bans: Bans | undefined
  readonly events: Emitter<LimiterEvents> = new Emitter()
  /** Whether any plan limits concurrency, which only `reserve` can hold. */
  readonly hasLeases: boolean
  /** Whether a plan's sole limit is all there is to a `take`, so `Store.takeOne` can decide it. */
  private readonly isPlain: boolean

  constructor(options: LimiterOptions<S, PlanName>) {
    checkOptions(options, LIMITER_OPTIONS, [])
    const { store = defaultStore(), onStoreError = 'local', instances = 1, ban } = options
    if (typeof store?.apply !== 'function') throw invalid(['store'], 'a Headgate store', store)
    this.name = parseName(options.name, ['name'])
    this.store = store as S
    this.shadow = flag(options.shadow, ['shadow'])
    this.onStoreError = oneOf(onStoreError, ['local', 'allow', 'fail'], ['onStoreError'])
    this.choseOnStoreError = options.onStoreError !== undefined
    this.instances = wholeNumber(instances, ['instances'], 1, 1_000_000)
    const { restrictions } = this.store
    this.plans = compilePlans(this.name, options, restrictions)
    if (ban !== undefined && restrictions !== undefined) {
      throw new ConfigError(['ban'], `bans are not available, because ${restrictions.reason}`)
    }
    this.bans = ban === undefined ? undefined : new Bans(this.name, ban, this.plans.counters)
    this.hasLeases = this.plans.counters.some((it) => it.kind === Kind.Lease)
    this.isPlain = !this.shadow && !this.bans && !this.hasLeases && !!this.store.takeOne
  }

  /** Charges the cost to every limit, or refuses and charges nothing. */
  take(key: Key, options?: TakeOptions<PlanName>): Answer<S, Decision> {
    if (this.isPlain && !this.events.active) {
      const { sole } = this.plans.fallback
      const decision =
        options === undefined && sole?.calendar === undefined
          ? this.takeOne(key, sole, 1)
          : this.takeOneWith(key, options ?? NO_OPTIONS)
      if (decision !== undefined) return decision as Answer<S, Decision>
    }
    return this.decideOn(key, options, Mode.Take)
  }

  /** Tells whether `take` would be allowed, and charges nothing. */
  peek(key: Key, options?: TakeOptions<PlanName>): Answer<S, Decision> {
    return this.decideOn(key, options, Mode.Peek)
  }

  /** Like `take`, for a cost that is known only later, or for a concurrency slot. */
  reserve(key: Key, options: ReserveOptions<PlanName> = NO_OPTIONS): Answer<S, Hold<S>> {
    return this.answer(() => {
      checkOptions(options, RESERVE_OPTIONS, [])
      return andThen(decide([this.claim(key, options)], Mode.Reserve), ({ decision, verdicts }) =>
        this.holdOf(decision, Reservation.of(verdicts[0] as Verdict, decision.allowed)),
      )
    })
  }

  /** Takes over a hold that was detached, here or elsewhere. Redeem each receipt once. */
  redeem(receipt: Receipt): Pick<Hold<S>, 'settle' | 'cancel'> {
    return this.verbsOf(Reservation.fromReceipt(receipt, this.store, this.plans.counters))
  }

  /** Every limit's count. Those on a part that the key lacks are left out. */
  usage(key: Key, options: PlanChoice<PlanName> = NO_OPTIONS): Answer<S, Usage> {
    return this.answer(() => {
      checkOptions(options, CHOICE_OPTIONS, [])
      const subject = subjectOf(key)
      const charges = this.planFor(options)
        .limits.filter((it) => hasPart(key, it.per))
        .map((it) => limitFor(it, options, this.store.clock))
        .map((it) => chargeOf(it, subjectFor(it, key, subject), 0, 0))
      return andThen(this.store.apply({ mode: Mode.Peek, charges, gates: [] }), ({ readings }) => {
        const limits = charges.map(({ rate }, index) => {
          const reading = readings[index] as Reading
          const used = Math.max(0, rate.capacity - reading.available)
          const remaining = remainingOf(rate, reading)
          return { name: rate.name, limit: rate.quota, used, remaining, resetMs: reading.resetMs }
        })
        return { limits }
      })
    })
  }

  /** Clears a key's counts and its ban. Never a count that it shares with other keys. */
  reset(key: Key): Answer<S, void> {
    return this.answer(() => {
      const { store } = this
      if (store.restrictions !== undefined) {
        throw new Error(`reset is not available, because ${store.restrictions.reason}`)
      }
      const gate = gateOf(this.name, key)
      // Slots stay: their work is still running, and will free them.
      const counts = this.plans.counters
        .filter((it) => it.kind !== Kind.Lease && isOwnCount(key, it.per))
        .map((rate) => ({ rate, subject: subjectFor(rate, key, gate.subject) }))
      const targets = [...counts, ...(this.bans?.targets(gate.subject) ?? [])]
      forgetLocally(store, gate, targets)
      const steps = [store.reset(targets), store.clearMark(gate, ['ban'])]
      return andThen(allOf<unknown>(steps), () => undefined)
    })
  }

  /** Refuses a key for a time. A block on one part, such as `{ org }`, holds for all its keys. */
  block(key: Key, options: MarkOptions): Answer<S, void> {
    return this.answer(() => placeMark(this.store, this.name, key, 'block', options))
  }

  /** Allows a key without counting it, for a time. */
  exempt(key: Key, options: MarkOptions): Answer<S, void> {
    return this.answer(() => placeMark(this.store, this.name, key, 'exempt', options))
  }

  /** Lifts a key's block, ban or exemption, and tells whether it had one. Its counts stay. */
  unblock(key: Key): Answer<S, boolean> {
    return this.answer(() => liftMark(this.store, this.name, key))
  }

  /** Returns a function that removes the listener. */
  on<Name extends keyof LimiterEvents>(
    name: Name,
    listener: Listener<LimiterEvents[Name]>,
  ): () => void {
    const source = name in STORE_EVENTS ? this.store.events : this.events
    return (source as Emitter<LimiterEvents>).on(name, listener)
  }

  /** Prepares this limiter's part in a decision that `decide` makes for several at once. */
  claim(key: Key, options: ReserveOptions = NO_OPTIONS, parts?: PartSource): Claim {
    const cost = costOf(options)
    const min = options.min === undefined ? cost : wholeNumber(options.min, ['min'], 0, cost)
    const subject = subjectOf(key)
    const { name, limits } = this.planFor(options)
    const { clock } = this.store
    // Every decision comes through here, and `map` with a closure is measurably slower.
    const charges = new Array<LimitCharge>(limits.length)
    for (let i = 0; i < limits.length; i++) {
      const limit = limitFor(limits[i] as Limit, options, clock)
      charges[i] = chargeOf(limit, subjectFor(limit, key, subject, parts), cost, min)
    }
    const gates = gatesOf(this.name, key, subject)
    return { by: this, key, plan: name, cost, charges, gates, bannable: true, isForRequest: false }
  }

  private takeOneWith(key: Key, options: TakeOptions): Decision | undefined {
    checkOptions(options, TAKE_OPTIONS, [])
    const { sole } = this.planFor(options)
    return this.takeOne(key, sole && limitFor(sole, options, this.store.clock), costOf(options))
  }

  private takeOne(key: Key, limit: Limit | undefined, cost: number): Decision | undefined {
    if (limit === undefined || typeof key === 'object') return undefined
    const reading = this.store.takeOne?.(this.name, limit, subjectOf(key), cost)
    return reading && decisionOf(this.name, limit, reading)
  }

  private decideOn(key: Key, options: TakeOptions | undefined, mode: Mode): Answer<S, Decision> {
    return this.answer(() => {
      if (options !== undefined) checkOptions(options, TAKE_OPTIONS, [])
      if (mode === Mode.Take && this.hasLeases) {
        throw new TypeError(`"${this.name}" limits concurrency: call reserve, and settle the hold`)
      }
      return decideOne(this.claim(key, options), mode)
    })
  }

  private planFor({ plan: name, overrides }: PlanChoice): Plan {
    const { byName, fallback, counters } = this.plans
    if (overrides !== undefined) checkOverrides(overrides, counters)
    if (fallback.name === undefined) return fallback
    const plan = name === undefined ? undefined : byName.get(name)
    if (plan === undefined && this.events.active) {
      this.events.emit('unknownPlan', { limiter: this.name, plan: name, used: fallback.name })
    }
    return plan ?? fallback
  }

  private holdOf(decision: Decision, reservation: Reservation): Hold<S> {
    const { settle, cancel } = this.verbsOf(reservation)
    const hold = decision as Hold<S>
    hold.granted = reservation.granted
    hold.settle = settle
    hold.cancel = cancel
    hold.detach = (): Receipt => reservation.detach()
    return hold
  }

  private verbsOf(reservation: Reservation): Pick<Hold<S>, 'settle' | 'cancel'> {
    return {
      settle: (cost?: number): Answer<S, void> => this.answer(() => reservation.settle(cost)),
      cancel: (): Answer<S, void> => this.answer(() => reservation.cancel()),
    }
  }

  /** With a shared store, every result is a promise and every error a rejection. */
  private answer<T>(work: () => MaybePromise<T>): Answer<S, T> {
    if (this.store.sync) return work() as Answer<S, T>
    try {
      return Promise.resolve(work()) as Answer<S, T>
    } catch (error) {
      return Promise.reject(error) as Answer<S, T>
    }
  }
}

export function createLimiter<S extends Store = MemoryStore, PlanName extends string = string>(
  options: LimiterOptions<S, PlanName>,
): Limiter<S, PlanName> {
  return new Limiter(options)
}

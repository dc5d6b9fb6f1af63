import type { Ruling } from '../limiter/decide.js'
import { type Decision, isTighter } from '../limiter/decision.js'
import type { Store } from '../stores/store.js'
import type { Emitter } from '../support/emitter.js'
import { andThen, type MaybePromise } from '../support/maybe-promise.js'
import { refusalSharer } from './cors.js'
import type { Objection, PolicyEvents } from './events.js'
import type { Admission, Reply, RequestView } from './exchange.js'
import { type HeaderWriter, headerWriter } from './headers.js'
import type { PolicySettings } from './options.js'
import type { Rule } from './rule.js'
import { isStacked, Stack } from './stacking.js'
import { StaleCache } from './stale/stale-cache.js'
import type { Visit } from './visit.js'
import { HeldWork } from './work.js'

export const UNCOUNTED: Admission = {
  decision: undefined,
  headers: undefined,
  reply: undefined,
  work: undefined,
  delayMs: 0,
  recorder: undefined,
  supersedes: false,
}

const NO_OBJECTIONS: readonly never[] = []

const servesStale = (rule: { servesStale: boolean }): boolean => rule.servesStale

/** Turns a policy's rulings into what an adapter must do. */
export class Answers<Request> {
  readonly stack: Stack
  private readonly stale: StaleCache
  private readonly writeHeaders: HeaderWriter
  private readonly shareRefusal: (request: RequestView, reply: Reply) => void

  constructor(
    options: PolicySettings<Request>,
    private readonly store: Store,
    private readonly events: Emitter<PolicyEvents<Request>>,
  ) {
    this.stack = new Stack(store)
    this.stale = new StaleCache(options.stale ?? {}, store)
    this.writeHeaders = headerWriter(options.headers, ['headers'])
    this.shareRefusal = refusalSharer(options.cors)
  }

  /**
   * `askedAt` is when the store was asked. Counted from any later time, a reset that falls on a
   * whole second would be rounded up to the next.
   */
  to(
    visit: Visit<Request>,
    rules: readonly Rule<Request>[],
    ruling: Ruling,
    needsHold: boolean,
    askedAt: number,
  ): MaybePromise<Admission> {
    const work = needsHold ? new HeldWork(ruling, rules) : undefined
    const supersedes = isStacked(visit.request)
    const tightest = this.stack.join(visit.request, ruling)
    const { allowed } = ruling.decision
    const hasSteps = allowed && needsHold && !visit.isPreflight && rules.some((it) => it.step)
    if (!hasSteps && this.events.active) {
      this.events.emit('ruling', { visit, ruling, objections: NO_OBJECTIONS })
    }
    if (!allowed) return this.overLimit(visit, rules, ruling, supersedes, askedAt)

    // An earlier policy that is tighter has already written its headers.
    const headers = tightest === ruling.decision ? this.writeHeaders(tightest, askedAt) : undefined
    const decision = tightest ?? ruling.decision
    const { delayMs } = ruling.decision
    const recorder = rules.some(servesStale) ? this.stale.recorderFor(visit) : undefined
    const admission = { decision, headers, reply: undefined, work, delayMs, recorder, supersedes }
    if (work === undefined || !hasSteps) return admission
    return this.runSteps(visit, rules, ruling, admission, work)
  }

  refuse(request: RequestView, reply: Reply, decision?: Decision, supersedes = false): Admission {
    this.shareRefusal(request, reply)
    return answered(reply, decision, supersedes)
  }

  private overLimit(
    visit: Visit<Request>,
    rules: readonly Rule<Request>[],
    ruling: Ruling,
    supersedes: boolean,
    askedAt: number,
  ): MaybePromise<Admission> {
    const { request } = visit
    const { refusals } = rules.length === 1 ? (rules[0] as Rule<Request>) : refuserOf(rules, ruling)
    return andThen(this.stack.longest(request, ruling.decision), (decision) => {
      const headers = this.writeHeaders(decision, askedAt)
      const stale = mayBeStale(rules, ruling) ? this.stale.replyTo(visit, headers) : undefined
      if (stale !== undefined) return answered(stale, decision, supersedes)
      const reply = refusals.replyTo(request.native, decision, headers)
      return andThen(reply, (written) => this.refuse(request, written, decision, supersedes))
    })
  }

  private async runSteps(
    visit: Visit<Request>,
    rules: readonly Rule<Request>[],
    ruling: Ruling,
    admission: Admission,
    work: HeldWork<Request>,
  ): Promise<Admission> {
    const headers = { ...admission.headers }
    const objections: Objection<Request>[] = []
    let tightest = admission.decision as Decision
    try {
      for (const rule of rules) {
        const result = await rule.step?.(visit)
        if (result === undefined) continue
        if (result.reply !== undefined || result.wouldRefuse) objections.push({ rule, result })
        work.follow(result)
        if (result.decision !== undefined && isTighter(result.decision, tightest)) {
          tightest = result.decision
          Object.assign(
            result.reply?.headers ?? headers,
            this.writeHeaders(tightest, this.store.clock.now()),
          )
        }
        Object.assign(headers, result.headers)
        if (result.reply === undefined) continue
        if (result.refunds) work.cancel()
        else work.end(undefined)
        return this.refuse(visit.request, result.reply, tightest)
      }
    } catch (error) {
      work.end(undefined)
      throw error
    } finally {
      this.events.emit('ruling', { visit, ruling, objections })
    }
    return { ...admission, decision: tightest, headers }
  }
}

function answered(reply: Reply, decision: Decision | undefined, supersedes: boolean): Admission {
  return {
    decision,
    headers: undefined,
    reply,
    work: undefined,
    delayMs: 0,
    recorder: undefined,
    supersedes,
  }
}

function refuserOf<Request>(rules: readonly Rule<Request>[], ruling: Ruling): Rule<Request> {
  const binding = ruling.verdicts.find((it) => it.claim.by.name === ruling.decision.limiter)
  return rules.find((it) => binding && it.made(binding.claim)) as Rule<Request>
}

/** Only for a caller who is merely over limits, all of them in rules that ask for it. */
function mayBeStale<Request>(rules: readonly Rule<Request>[], { verdicts }: Ruling): boolean {
  if (!rules.some(servesStale)) return false
  return verdicts.every(({ claim, decision }) => {
    if (decision.allowed) return true
    const isOverLimit = decision.reason === 'limit' || decision.reason === 'concurrency'
    return isOverLimit && rules.some((rule) => rule.servesStale && rule.made(claim))
  })
}

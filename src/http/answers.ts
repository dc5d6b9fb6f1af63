import type { Ruling } from '../limiter/decide.js'
import type { Decision } from '../limiter/decision.js'
import type { Store } from '../stores/store.js'
import { andThen, type MaybePromise } from '../support/maybe-promise.js'
import { refusalSharer } from './cors.js'
import type { Admission, HeaderMap, Reply, RequestView } from './exchange.js'
import { type HeaderWriter, headerWriter } from './headers.js'
import type { PolicySettings } from './options.js'
import type { Rule } from './rule.js'
import { Stack } from './stacking.js'
import type { Visit } from './visit.js'
import { HeldWork } from './work.js'

export const UNCOUNTED: Admission = {
  decision: undefined,
  headers: undefined,
  reply: undefined,
  work: undefined,
  delayMs: 0,
}

/** Turns a policy's rulings into what an adapter must do. */
export class Answers<Request> {
  readonly stack: Stack
  private readonly writeHeaders: HeaderWriter
  private readonly shareRefusal: (request: RequestView, reply: Reply) => void

  constructor(
    options: PolicySettings<Request>,
    private readonly store: Store,
  ) {
    this.stack = new Stack(store)
    this.writeHeaders = headerWriter(options.headers, ['headers'])
    this.shareRefusal = refusalSharer(options.cors)
  }

  to(
    visit: Visit<Request>,
    rules: Rule<Request>[],
    ruling: Ruling,
    needsHold: boolean,
  ): MaybePromise<Admission> {
    const work = needsHold ? new HeldWork(ruling, rules) : undefined
    const tightest = this.stack.join(visit.request, ruling)
    if (!ruling.decision.allowed) return this.overLimit(visit.request, rules, ruling)

    // An earlier policy that is tighter has already written its headers.
    const headers = tightest === ruling.decision ? this.headersOf(tightest) : undefined
    const decision = tightest ?? ruling.decision
    const { delayMs } = ruling.decision
    const admission = { decision, headers, reply: undefined, work, delayMs }
    if (work === undefined || visit.isPreflight || !rules.some((it) => it.step)) return admission
    return this.runSteps(visit, rules, admission, work)
  }

  refuse(request: RequestView, reply: Reply, decision?: Decision): Admission {
    this.shareRefusal(request, reply)
    return { decision, headers: undefined, reply, work: undefined, delayMs: 0 }
  }

  private headersOf(decision: Decision): HeaderMap {
    return this.writeHeaders(decision, this.store.clock.now())
  }

  private overLimit(
    request: RequestView<Request>,
    rules: Rule<Request>[],
    ruling: Ruling,
  ): MaybePromise<Admission> {
    const binding = ruling.verdicts.find((it) => it.claim.by.name === ruling.decision.limiter)
    const { refusals } = rules.find((it) => binding && it.made(binding.claim)) as Rule<Request>
    return andThen(this.stack.longest(request, ruling.decision), (decision) => {
      const reply = refusals.replyTo(request.native, decision, this.headersOf(decision))
      return andThen(reply, (written) => this.refuse(request, written, decision))
    })
  }

  private async runSteps(
    visit: Visit<Request>,
    rules: Rule<Request>[],
    admission: Admission,
    work: HeldWork<Request>,
  ): Promise<Admission> {
    const headers = { ...admission.headers }
    try {
      for (const { step } of rules) {
        const result = await step?.(visit)
        if (result === undefined) continue
        work.follow(result)
        Object.assign(headers, result.headers)
        if (result.reply === undefined) continue
        if (result.refunds) work.cancel()
        else work.end(undefined)
        return this.refuse(visit.request, result.reply, admission.decision)
      }
    } catch (error) {
      work.end(undefined)
      throw error
    }
    return { ...admission, headers }
  }
}

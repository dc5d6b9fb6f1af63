import type { Ruling } from '../limiter/decide.js'
import type { Client } from './address/client.js'
import type { RequestView } from './exchange.js'
import type { Rule } from './rule.js'
import type { StepResult } from './rule-kind.js'
import type { Visit } from './visit.js'

/** A step that refused a request, or in shadow mode would have. */
export interface Objection<Request = unknown> {
  readonly rule: Rule<Request>
  readonly result: StepResult
}

export interface PolicyEvents<Request = unknown> {
  /** The rules that matched a request have decided. Each claim's limiter is named for its rule. */
  ruling: { visit: Visit<Request>; ruling: Ruling; objections: readonly Objection<Request>[] }
  /** The deny list refused a request. */
  denied: { request: RequestView<Request>; client: Client }
}

import type { Ruling } from '../limiter/decide.js'
import { Reservation } from '../limiter/reservation.js'
import type { ResponseHead, Work } from './exchange.js'
import type { RuleOptions } from './options.js'
import type { Rule } from './rule.js'
import type { StepResult } from './rule-kind.js'

interface Held {
  readonly reservation: Reservation
  readonly countOnly: RuleOptions['countOnly']
}

/** The holds of one request, from its decision until its handler has finished. */
export class HeldWork<Request> implements Work {
  readonly holdsSlots: boolean
  private readonly held: Held[]
  private readonly listeners: StepResult[] = []
  private isOver = false
  private isAbandoned = false

  constructor(ruling: Ruling, rules: readonly Rule<Request>[]) {
    this.holdsSlots = rules.some((rule) => rule.quota.limiter.hasLeases)
    this.held = ruling.verdicts.map((verdict) => ({
      reservation: Reservation.of(verdict, ruling.decision.allowed),
      countOnly: rules.find((rule) => rule.made(verdict.claim))?.countOnly,
    }))
  }

  follow(result: StepResult): void {
    this.listeners.push(result)
  }

  end(response: ResponseHead | undefined): void {
    // A client that leaves keeps its charge, or leaving would be a way to call for free.
    const outcome = response === undefined || this.isAbandoned ? undefined : outcomeOf(response)
    this.close(response, ({ countOnly }) => {
      return countOnly !== undefined && outcome !== undefined && outcome !== countOnly
    })
  }

  /** The request was refused after all, and is charged nothing. */
  cancel(): void {
    this.close(undefined, () => true)
  }

  abandon(): void {
    this.isAbandoned = true
    for (const { reservation } of this.held) reservation.stopRenewing()
  }

  private close(response: ResponseHead | undefined, isRefunded: (held: Held) => boolean): void {
    if (this.isOver) return
    this.isOver = true
    for (const held of this.held) {
      if (isRefunded(held)) held.reservation.cancel()
      else held.reservation.settle()
    }
    for (const listener of this.listeners) listener.onEnd?.(response)
  }
}

function outcomeOf({ status }: ResponseHead): RuleOptions['countOnly'] {
  return status >= 400 ? 'failed' : 'successful'
}

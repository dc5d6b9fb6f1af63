// Several policies can see one request. Each charges it once, and the caller hears the tightest.
import { Mode } from '../algorithms/types.js'
import type { Claim } from '../limiter/claim.js'
import { decide, type Ruling } from '../limiter/decide.js'
import { type Decision, isTighter } from '../limiter/decision.js'
import type { Store } from '../stores/store.js'
import { allOf, andThen, type MaybePromise } from '../support/maybe-promise.js'
import type { RequestView } from './exchange.js'
import { pathOf } from './routes/path.js'

/** A policy that a request has passed, linked to those before it. */
interface Trail {
  readonly stack: Stack
  /** The tightest enforced decision so far. */
  readonly tightest: Decision | undefined
  readonly previous: Trail | undefined
}

// Global, so that the ES module and CommonJS copies of the package see each other's trail.
const TRAIL = Symbol.for('headgate.trail')
type Carrier = { [TRAIL]?: Trail }

const MOST_NOTES = 10_000
const MOST_STACKED = 8

/** Whether some policy has already decided on a request. */
export function isStacked(request: RequestView): boolean {
  return (request.carrier as Carrier)[TRAIL] !== undefined
}

/** One policy's place among others. */
export class Stack {
  /**
   * A refusal here ends the request before later policies can name a longer wait. So when one of
   * them runs out for a caller and a route, it leaves its claims here to be peeked at.
   */
  private readonly notes = new Map<string, Map<Stack, readonly Claim[]>>()

  constructor(private readonly store: Store) {}

  hasSeen(request: RequestView): boolean {
    let trail = (request.carrier as Carrier)[TRAIL]
    while (trail !== undefined && trail.stack !== this) trail = trail.previous
    return trail !== undefined
  }

  /** Records that a request reached this policy, and returns the tightest decision so far. */
  join(request: RequestView, ruling: Ruling): Decision | undefined {
    const decision = ruling.isEnforced ? ruling.decision : undefined
    const carrier = request.carrier as Carrier
    const previous = carrier[TRAIL]
    const earlier = previous?.tightest
    const tightest = !earlier || (decision && !isTighter(earlier, decision)) ? decision : earlier
    carrier[TRAIL] = { stack: this, tightest, previous }
    if (previous && decision) this.noteIfSpent(request, ruling, previous)
    return tightest
  }

  /** A refusal, or that of a later policy which is known to refuse for longer. */
  longest(request: RequestView, refusal: Decision): MaybePromise<Decision> {
    const note = this.notes.size === 0 ? undefined : this.notes.get(this.noteKey(request))
    if (note === undefined) return refusal
    const peeks = allOf(Array.from(note.values(), (claims) => decide(claims, Mode.Peek)))
    return andThen(peeks, (rulings) => {
      const waits = rulings.map(({ decision }) => decision).filter((it) => it.reason === 'limit')
      return waits.reduce((longest, it) => (isTighter(it, longest) ? it : longest), refusal)
    })
  }

  private noteIfSpent(request: RequestView, { decision, verdicts }: Ruling, previous: Trail): void {
    const claims = verdicts.map((it) => it.claim)
    if (claims.every(({ cost }) => decision.remaining >= cost)) return
    for (let trail: Trail | undefined = previous; trail; trail = trail.previous) {
      trail.stack.note(request, this, claims)
    }
  }

  private note(request: RequestView, later: Stack, claims: readonly Claim[]): void {
    if (this.notes.size >= MOST_NOTES) this.notes.clear()
    const key = this.noteKey(request)
    const note = this.notes.get(key) ?? new Map()
    // Policies built for each request must not pile up.
    if (note.size >= MOST_STACKED && !note.has(later)) note.clear()
    this.notes.set(key, note.set(later, claims))
  }

  private noteKey(request: RequestView): string {
    const headers = ['x-forwarded-for', 'authorization', 'x-api-key', 'cookie']
    const caller = [request.peer, ...headers.map((name) => request.header(name))]
    return this.store.digest([request.method, pathOf(request.target), ...caller].join('\n'))
  }
}

import CachePolicy from 'http-cache-semantics'
import type { HeaderMap, Reply, SentHeaders } from '../exchange.js'
import type { Audience } from './audience.js'

/** These describe one response's delivery or one caller's allowance, and are written afresh. */
const NOT_REPLAYED = /^(?:(?:x-)?ratelimit|(?:retry-after|content-length|date|age)$)/
/** With these, a shared cache may not reuse a response once it has gone stale. */
const FRESH_ONLY = /\b(?:no-cache|must-revalidate|proxy-revalidate|s-maxage)\b/
/** A rough size of the objects around a response's text. */
const OVERHEAD_BYTES = 1024

function normalised(sent: SentHeaders): HeaderMap {
  const headers: HeaderMap = {}
  for (const [given, value] of Object.entries(sent)) {
    if (value === undefined) continue
    const name = given.toLowerCase()
    const text = [value].flat().join(', ')
    // The library reads directives in lower case only, and would miss `Private`.
    headers[name] = name === 'cache-control' ? text.toLowerCase() : text
  }
  return headers
}

/** The request headers that a response was chosen by, with their values. */
type Varies = [name: string, value: string | undefined][]

function variesOf({ vary = '' }: HeaderMap, audience: Audience): Varies {
  const names = vary.toLowerCase().match(/[^\s,]+/g) ?? []
  return names.map((name) => [name, audience.headers[name]])
}

function isForOneUse(headers: HeaderMap): boolean {
  return headers['set-cookie'] !== undefined || (headers.vary?.includes('*') ?? false)
}

/** A 200 response, and what HTTP's rules for shared caches allow to be done with it. */
export class KeptResponse {
  readonly isStorable: boolean
  /** Whether the application said that others may have it too. */
  readonly isShared: boolean
  body: Uint8Array = new Uint8Array()
  private readonly headers: HeaderMap
  private readonly varies: Varies
  private readonly bornAt: number
  private readonly usableUntil: number

  constructor(audience: Audience, sent: SentHeaders, now: number, maxAgeMs: number) {
    const headers = normalised(sent)
    const request = { method: 'GET', headers: audience.headers }
    const policy = new CachePolicy(request, { status: 200, headers }, { cacheHeuristic: 0 })
    const directives = headers['cache-control'] ?? headers.pragma ?? ''
    const lifetimeMs = (policy as CachePolicy & { maxAge(): number }).maxAge() * 1000

    this.varies = variesOf(headers, audience)
    this.bornAt = now - Math.max(0, Number.parseInt(headers.age ?? '', 10) || 0) * 1000
    this.usableUntil =
      this.bornAt + Math.min(maxAgeMs, FRESH_ONLY.test(directives) ? lifetimeMs : Infinity)
    this.isStorable =
      policy.storable() &&
      now < this.usableUntil &&
      !isForOneUse(headers) &&
      !headers['content-type']?.startsWith('text/event-stream')
    // File servers send `public, max-age=0` unasked, also from behind a login.
    const isPublic = /\b(?:public|s-maxage)\b/.test(directives)
    const hasNoLifetime = lifetimeMs === 0 && directives.includes('max-age')
    this.isShared = isPublic ? !hasNoLifetime : audience.isAnonymous && lifetimeMs > 0

    const endToEnd = Object.entries(policy.responseHeaders() as HeaderMap)
    this.headers = Object.fromEntries(endToEnd.filter(([name]) => !NOT_REPLAYED.test(name)))
  }

  /** Takes in headers that were added later, and tells whether it may still be kept. */
  amend(sent: SentHeaders, audience: Audience): boolean {
    const headers = normalised(sent)
    const directives = headers['cache-control']
    this.varies.push(...variesOf(headers, audience))
    if (directives !== undefined && directives !== this.headers['cache-control']) return false
    return !isForOneUse(headers)
  }

  get bytes(): number {
    return OVERHEAD_BYTES + this.body.length + JSON.stringify([this.headers, this.varies]).length
  }

  /** Whether the request has the headers that this response was chosen by. */
  suits({ headers }: Audience): boolean {
    return this.varies.every(([name, value]) => headers[name] === value)
  }

  isUsableAt(now: number): boolean {
    return now < this.usableUntil
  }

  replay(limitHeaders: HeaderMap, now: number): Reply {
    const age = Math.max(0, Math.floor((now - this.bornAt) / 1000))
    const headers = { ...this.headers, ...limitHeaders, Age: `${age}` }
    return { status: 200, headers, body: this.body, isReplay: true }
  }
}

import { hash } from 'node:crypto'
import type { Request, Response } from 'express'
import { type HeaderStyle, type HeaderWriter, headerWriter, seconds } from '../http/headers.js'
import { uncounted } from '../limiter/decision.js'
import { andThen, type MaybePromise } from '../support/maybe-promise.js'
import { valueFor } from './options.js'
import type { Options, RateLimitInfo } from './types.js'

/** A quoted string of a structured field: printable ASCII, with two escapes. */
function quoted(name: string): string {
  return `"${name.replace(/[^ -~]+/g, encodeURIComponent).replace(/["\\]/g, '\\$&')}"`
}

function partitionKey(key: string): string {
  return btoa(hash('sha256', String(key)).slice(0, 12))
}

/** Writes the headers that the options ask for. */
export class LimitHeaders {
  private readonly write: HeaderWriter

  constructor(private readonly options: Options) {
    const { legacyHeaders, standardHeaders } = options
    const styles: HeaderStyle[] = legacyHeaders ? ['x-ratelimit'] : []
    if (standardHeaders === 'draft-6' || standardHeaders === 'draft-7') styles.push(standardHeaders)
    this.write = headerWriter(styles, ['standardHeaders'])
  }

  describe(request: Request, response: Response, info: RateLimitInfo): MaybePromise<void> {
    if (response.headersSent) return
    const now = Date.now()
    // Always as an allowance: for a refusal, the writer adds fields that the original does not.
    const decision = uncounted('', 'ok')
    decision.limit = info.limit
    decision.remaining = info.remaining
    decision.windowMs = this.options.windowMs
    decision.resetMs = this.resetMs(info, now)
    const headers = this.write(decision, now)
    if (info.resetTime === undefined) delete headers['X-RateLimit-Reset']
    for (const name in headers) response.setHeader(name, headers[name] as string)

    if (this.options.standardHeaders !== 'draft-8' || info.limit === Infinity) return
    return andThen(valueFor(this.options.identifier, request, response), (name) => {
      this.appendDraft8(response, quoted(String(name)), info, decision.resetMs)
    })
  }

  setRetryAfter(request: Request, response: Response, info: RateLimitInfo): MaybePromise<void> {
    const { legacyHeaders, standardHeaders, retryAfter } = this.options
    if (!legacyHeaders && !standardHeaders) return
    const wait = retryAfter ?? seconds(this.resetMs(info, Date.now()))
    return andThen(valueFor(wait, request, response), (value) => {
      if (!response.headersSent) response.setHeader('Retry-After', `${Math.ceil(value)}`)
    })
  }

  private resetMs({ resetTime }: RateLimitInfo, now: number): number {
    return resetTime === undefined ? this.options.windowMs : Math.max(0, resetTime.getTime() - now)
  }

  /** Unlike Headgate's `ietf` style, each limiter adds an item, with spaces and a partition key. */
  private appendDraft8(response: Response, name: string, info: RateLimitInfo, ms: number): void {
    if (response.headersSent) return
    const quota = `q=${info.limit}; w=${seconds(this.options.windowMs)}`
    response.append('RateLimit', `${name}; r=${info.remaining}; t=${seconds(ms)}`)
    response.append('RateLimit-Policy', `${name}; ${quota}; pk=:${partitionKey(info.key)}:`)
  }
}

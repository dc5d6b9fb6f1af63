// Reads what a provider's 429 asks of its callers.
import { HOUR, SECOND } from '../support/duration.js'

/** A provider that asks for longer is tried again after this. */
const LONGEST_PAUSE_MS = HOUR
const FIRST_BACKOFF_MS = 500
const LONGEST_BACKOFF_MS = 30 * SECOND

/** Stripe's locked object and OpenAI's spent credit: 429s that slowing down does not cure. */
const OTHER_CAUSE = /"(?:lock_timeout|insufficient_quota)"/
const NUMBER = /^\d+(?:\.\d+)?$/
const HTTP_DATE = /^[a-z]{3,9},? .*\d\d:\d\d:\d\d/i

function parseHttpDate(text: string | null): number {
  if (text === null || !HTTP_DATE.test(text)) return Number.NaN
  // The oldest form names no zone, and would be read as local time.
  return Date.parse(/\d\d:\d\d \d{4}$/.test(text) ? `${text} GMT` : text)
}

/** NaN if the headers name no time. */
function askedWaitMs(headers: Headers, now: number): number {
  const milliseconds = headers.get('retry-after-ms') ?? ''
  if (NUMBER.test(milliseconds)) return Number(milliseconds)
  const retryAfter = headers.get('retry-after') ?? ''
  if (NUMBER.test(retryAfter)) return Number(retryAfter) * SECOND
  // The provider's clock may differ from ours.
  return parseHttpDate(retryAfter) - (parseHttpDate(headers.get('date')) || now)
}

/** An error is short, so its first chunk will do. The response itself stays unread. */
async function startOfBody(response: Response): Promise<string> {
  const reader = response.clone().body?.getReader()
  const first = await reader?.read().catch(() => undefined)
  reader?.cancel().catch(() => undefined)
  return new TextDecoder().decode(first?.value)
}

function backOffMs(failures: number): number {
  const ceiling = Math.min(FIRST_BACKOFF_MS * 2 ** failures, LONGEST_BACKOFF_MS)
  return Math.ceil(ceiling * (0.5 + Math.random() / 2))
}

/** How long to stop after a 429 that follows `failures` others. Nothing if it is no rate limit. */
export async function pauseAfter(
  response: Response,
  failures: number,
  now: number,
): Promise<number | undefined> {
  const { headers } = response
  const askedMs = askedWaitMs(headers, now)
  if (!Number.isNaN(askedMs)) return Math.max(1, Math.min(Math.ceil(askedMs), LONGEST_PAUSE_MS))
  const isRateLimit =
    headers.has('stripe-rate-limited-reason') || !OTHER_CAUSE.test(await startOfBody(response))
  return isRateLimit ? backOffMs(failures) : undefined
}

export function forbidsRetry({ headers }: Response): boolean {
  return headers.get('stripe-should-retry') === 'false' || headers.get('x-should-retry') === 'false'
}

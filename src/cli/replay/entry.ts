import { parseAddress } from '../../http/address/address.js'
import { copied } from './lines.js'

/** What a line says of a request. A part that the line lacks is undefined. */
export interface LoggedRequest {
  readonly method: string | undefined
  readonly target: string | undefined
  readonly status: number | undefined
  readonly user: string | undefined
  readonly headers: LoggedHeaders | undefined
}

export interface LoggedHeaders {
  /** `name` is in lower case. */
  get(name: string): string | undefined
}

/** One usable line of an access log. */
export interface Entry extends LoggedRequest {
  /** Milliseconds since the epoch. */
  readonly time: number
  readonly peer: string
}

/** Why a line was left out. */
export type Skip = 'no time' | 'no address' | 'not a request' | 'too long'

export function entryOf(
  time: number | undefined,
  peer: string | undefined,
  { method, target, status, user, headers }: LoggedRequest,
): Entry | Skip {
  if (time === undefined) return 'no time'
  if (peer === undefined || !isAddress(peer)) return 'no address'
  return { time, peer, method, target, status, user, headers }
}

export function isAddress(text: string): boolean {
  // The parser remembers IPv6 addresses.
  return parseAddress(text.includes(':') ? copied(text) : text) !== undefined
}

const PLACEHOLDERS = ['', '""', 'REDACTED']

/** Turns what servers write for a missing or hidden value into nothing. */
export function known(value: string | undefined): string | undefined {
  return value === undefined || value === '-' || PLACEHOLDERS.includes(value) ? undefined : value
}

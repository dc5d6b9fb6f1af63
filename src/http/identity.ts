import type { PlanChoice } from '../limiter/options.js'

/** The names that a rule's `by` and a limit's `per` may use, besides `ip`. Narrowest first. */
export const IDENTITY_PARTS = ['session', 'apiKey', 'user', 'org'] as const

export type IdentityPart = (typeof IDENTITY_PARTS)[number]

type PartValue = string | number | null | undefined

/** Who is calling, as `identify` tells it. A part that is missing is counted by address. */
export interface Identity extends PlanChoice, Partial<Record<IdentityPart, PartValue>> {
  /** Set this when the parts are the client's own word, such as a raw header or cookie. */
  unverified?: boolean | undefined
}

/** Turns an empty part into a missing one. Anything else is left for the limiter to check. */
export function present(value: PartValue): string | number | undefined {
  return value === null || value === '' ? undefined : value
}

/** The token of an `Authorization: Bearer` header, whatever its letter case and spacing. */
export function bearerToken(authorization: string | undefined): string | undefined {
  return authorization === undefined ? undefined : /^\s*bearer\s+(\S+)/i.exec(authorization)?.[1]
}

/** An `Authorization` header in one spelling. */
export function canonicalAuthorization(authorization: string): string {
  return authorization
    .trim()
    .replace(/^(\S+)\s+/, (_, scheme: string) => `${scheme.toLowerCase()} `)
}

/** The first cookie of that name, without its quotes. */
export function cookieValue(header: string | undefined, name: string): string | undefined {
  for (const pair of header?.split(';') ?? []) {
    const equals = pair.indexOf('=')
    if (equals === -1 || pair.slice(0, equals).trim() !== name) continue
    return pair
      .slice(equals + 1)
      .trim()
      .replace(/^"(.*)"$/, '$1')
  }
  return undefined
}

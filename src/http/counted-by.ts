import type { Key, KeyParts } from '../limiter/key.js'
import { ConfigError, invalid, type OptionPath, oneOf, oneOrMany } from '../support/options.js'
import { headerName } from './address/client.js'
import {
  bearerToken,
  canonicalAuthorization,
  cookieValue,
  IDENTITY_PARTS,
  type IdentityPart,
  present,
} from './identity.js'
import type { By } from './options.js'
import type { Visit } from './visit.js'

interface Source<Request> {
  readonly name: string
  readonly origin: 'address' | 'identity' | 'request' | 'code'
  read(visit: Visit<Request>): string | number | null | undefined
}

/** Whom a rule counts for one request. */
export interface Counted {
  readonly key: Key
  readonly as: 'address' | 'verified' | 'unverified'
}

export const PART_NAMES = ['ip', ...IDENTITY_PARTS] as const

function requestSource<Request>(kind: string, given: string, path: OptionPath): Source<Request> {
  if (kind === 'cookie') {
    const read = ({ request }: Visit): string | undefined =>
      cookieValue(request.header('cookie'), given)
    return { name: `cookie:${given}`, origin: 'request', read }
  }
  const name = headerName(given, [...path])
  const canonical = name === 'authorization' ? canonicalAuthorization : (it: string): string => it
  const read = ({ request }: Visit): string => canonical(request.header(name) ?? '')
  return { name: `header:${name}`, origin: 'request', read }
}

function parseSource<Request>(by: By<Request>, path: OptionPath): Source<Request> {
  if (typeof by === 'function') {
    return { name: `by${path[1] ?? ''}`, origin: 'code', read: ({ request }) => by(request.native) }
  }
  const [, kind, given] = /^\s*(header|cookie)\s*:\s*(\S+)\s*$/i.exec(String(by)) ?? []
  if (kind !== undefined) return requestSource(kind.toLowerCase(), given as string, path)

  const name = oneOf(by, [...PART_NAMES, 'bearer', 'header:NAME', 'cookie:NAME'], path)
  if (name === 'ip') return { name, origin: 'address', read: ({ client }) => client.key }
  if (name === 'bearer') {
    const read = ({ request }: Visit): string | undefined =>
      bearerToken(request.header('authorization'))
    return { name, origin: 'request', read }
  }
  return { name, origin: 'identity', read: ({ identity }) => identity?.[name as IdentityPart] }
}

/**
 * A rule's `by`. A verified value is the limiter's key as it stands, so that users can name it.
 * Every other key has parts, and so can never equal a verified one.
 */
export class CountedBy<Request> {
  readonly names: readonly string[]
  readonly isAddressAlone: boolean
  readonly needsIdentity: boolean
  private readonly sources: Source<Request>[]

  constructor(
    by: By<Request> | readonly By<Request>[],
    private readonly isUnverified: boolean,
  ) {
    this.sources = oneOrMany(by, ['by'], parseSource<Request>)
    if (this.sources.length === 0) throw invalid(['by'], 'something to count', by)
    const raw = this.sources.find((it) => it.origin === 'request')
    if (raw !== undefined && !isUnverified) {
      const problem = `anyone can send any ${raw.name}: add "unverified: true", or verify it in identify`
      throw new ConfigError(['by'], problem)
    }
    this.names = this.sources.map((it) => it.name)
    this.isAddressAlone = this.sources.every((it) => it.origin === 'address')
    this.needsIdentity = this.sources.some((it) => it.origin === 'identity')
  }

  of(visit: Visit<Request>): Counted {
    const ip = visit.client.key
    if (this.isAddressAlone) return { key: ip, as: 'address' }
    const values: (string | number)[] = []
    for (const source of this.sources) {
      const value = present(source.read(visit))
      if (value === undefined) return { key: { ip }, as: 'address' }
      values.push(value)
    }
    const isVerified = !this.isUnverified && !(this.needsIdentity && visit.identity?.unverified)
    return { key: this.keyOf(values, isVerified), as: isVerified ? 'verified' : 'unverified' }
  }

  /** The limiter's key for a caller who has one of `values` for each of `names`. */
  keyOf(values: readonly KeyParts[string][], isVerified = !this.isUnverified): Key {
    if (this.isAddressAlone || (isVerified && values.length === 1)) return values[0] as Key
    const prefix = isVerified ? '' : 'unverified '
    return Object.fromEntries(this.names.map((name, index) => [prefix + name, values[index]]))
  }

  /** Whom a limit with `per` counts. An unverified caller must not spend another's allowance. */
  part({ client, identity }: Visit<Request>, per: string): Key {
    if (per === 'ip') return client.key
    const isVerified = !this.isUnverified && !identity?.unverified
    const value = isVerified ? present(identity?.[per as IdentityPart]) : undefined
    return value ?? { ip: client.key }
  }
}

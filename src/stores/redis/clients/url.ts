import { Cluster, Redis } from 'ioredis'
import { ConfigError, text } from '../../../support/options.js'
import type { Connection } from '../connection.js'
import { ioClusterConnection, ioRedisConnection } from './ioredis.js'

const FORM =
  /^(?:redis|valkey)(s)?(?:\+(cluster|sentinel))?:\/\/(?:(?:([^:]*):)?(.*)@)?([^/?#@]+)([^?#@]*)(?:\?([^#@]*))?$/i
const ADDRESS = /^(?:\[([\da-f:.]+)\]|([\w.-]+))(?::(\d{1,5}))?$/i
const EXAMPLES =
  'redis://HOST:6379/0, rediss://USER:PASSWORD@HOST, redis+cluster://HOST,HOST or ' +
  'redis+sentinel://HOST,HOST/PRIMARY'
const LONGEST_URL = 8192
const SERVER_PORT = 6379
const SENTINEL_PORT = 26_379
const PARAMETERS = ['family', 'sentinelUsername', 'sentinelPassword']

/** A URL may hold a password, so no error quotes it. */
function malformed(problem: string): ConfigError {
  return new ConfigError(['url'], `${problem}; expected a URL such as ${EXAMPLES}`)
}

function decode(part: string | undefined): string | undefined {
  try {
    return part ? decodeURIComponent(part) : undefined
  } catch {
    throw malformed('a % must be written %25')
  }
}

function readAddress(address: string, defaultPort: number): { host: string; port: number } {
  const [, bracketed, name, port = defaultPort] = ADDRESS.exec(address.trim()) ?? []
  const host = bracketed ?? name
  if (host === undefined || Number(port) > 65_535) throw malformed('a host or port is not valid')
  return { host, port: Number(port) }
}

function readParameters(query: string | undefined): object {
  const parameters = Object.fromEntries(new URLSearchParams(query))
  if (Object.keys(parameters).some((name) => !PARAMETERS.includes(name))) {
    throw malformed(`the only parameters are ${PARAMETERS.join(', ')}`)
  }
  return { ...parameters, family: Number(parameters.family ?? 0) }
}

function readDatabase(steps: readonly string[]): number {
  const db = steps.join('/') || '0'
  if (!/^\d+$/.test(db)) throw malformed('the database is not a number')
  return Number(db)
}

/** `tlsOptions` turns TLS on, as a `rediss` URL does. */
export function urlConnection(url: unknown, tlsOptions: object | undefined): Connection {
  const source = text(url, ['url']).trim()
  const match = source.length <= LONGEST_URL ? FORM.exec(source) : null
  if (match === null) throw malformed('this is not a Redis URL')
  const [, secure, form = '', username, password, hosts = '', path = '', query] = match
  const topology = form.toLowerCase()
  const defaultPort = topology === 'sentinel' ? SENTINEL_PORT : SERVER_PORT
  const addresses = hosts.split(',').map((it) => readAddress(it, defaultPort))
  const steps = path.split('/').filter((it) => it !== '')
  const tls = tlsOptions ?? (secure ? {} : undefined)
  const credentials = { username: decode(username), password: decode(password) }
  const options = { ...readParameters(query), ...credentials, tls, lazyConnect: true }

  if (topology === 'cluster') {
    if (readDatabase(steps) !== 0) throw malformed('a Cluster has only database 0')
    // Names are not resolved first, so that a certificate is checked against the name.
    const dnsLookup = (host: string, done: (error: null, host: string) => void): void =>
      done(null, host)
    return ioClusterConnection(
      new Cluster(addresses, { lazyConnect: true, dnsLookup, redisOptions: options }),
    )
  }
  if (topology === 'sentinel') {
    const name = decode(steps.shift())
    if (name === undefined) throw malformed("the primary's name is missing")
    const secured = { sentinelTLS: tls, enableTLSForSentinelMode: tls !== undefined }
    const db = readDatabase(steps)
    return ioRedisConnection(new Redis({ ...options, ...secured, sentinels: addresses, name, db }))
  }
  if (addresses.length > 1) throw malformed('several hosts need +cluster or +sentinel')
  return ioRedisConnection(new Redis({ ...options, ...addresses[0], db: readDatabase(steps) }))
}

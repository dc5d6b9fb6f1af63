import { isIPv6 } from 'node:net'
import { type Clock, systemClock } from '../../support/clock.js'
import { type Duration, duration, SECOND } from '../../support/duration.js'
import { consoleLogger, type Logger } from '../../support/logger.js'
import {
  ConfigError,
  checkOptions,
  invalid,
  type OptionPath,
  oneOrMany,
  text,
  wholeNumber,
} from '../../support/options.js'

export interface GossipStoreOptions {
  /** `HOST:PORT` on which other nodes reach this one. */
  listen: string
  /** `HOST:PORT` of other nodes. A name stands for all its addresses. It may include this node. */
  peers?: string | readonly string[]
  /** Long, random, and the same on every node. Whoever holds it can join and is believed. */
  secret: string
  /** How often changes are sent, from 10 ms to 1 second. Default 100 ms. */
  interval?: Duration
  /** The most counters kept, for the whole fleet: one for each key and limit. Default 500,000. */
  maxKeys?: number
  /** Told when this node loses all its peers, and finds one again. Default: the console. */
  logger?: Logger
  /** For tests: decides which window a charge falls in. The network keeps real time. */
  clock?: Clock
}

export interface Address {
  readonly host: string
  readonly port: number
}

export interface Settings {
  readonly listen: Address
  readonly peers: readonly Address[]
  readonly secret: string
  readonly intervalMs: number
  readonly maxKeys: number
  readonly logger: Logger
  readonly clock: Clock
}

const OPTIONS = ['listen', 'peers', 'secret', 'interval', 'maxKeys', 'logger', 'clock']
const HOST_AND_PORT = /^(?:\[([\da-f:.]{2,45})\]|([\w.-]{1,253})):(\d{1,5})$/i
const MOST_PEERS = 250
/** A `Map` holds 2^24 entries at most. */
const LARGEST_MAX_KEYS = 10_000_000

function parseAddress(given: unknown, path: OptionPath, lowestPort: number): Address {
  const [, bracketed, plain, digits] = HOST_AND_PORT.exec(text(given, path).trim()) ?? []
  const host = bracketed !== undefined && isIPv6(bracketed) ? bracketed : plain
  const port = Number(digits)
  if (host !== undefined && port >= lowestPort && port <= 65_535) return { host, port }
  throw invalid(path, 'HOST:PORT, such as "10.0.0.5:7946" or "[fd00::5]:7946"', given)
}

export function readOptions(options: GossipStoreOptions): Settings {
  checkOptions(options, OPTIONS, [])
  const { secret, interval = 100, maxKeys = 500_000 } = options
  const { logger = consoleLogger, clock = systemClock } = options
  const listen = parseAddress(options.listen, ['listen'], 0)
  const peers = oneOrMany(options.peers, ['peers'], (it, path) => parseAddress(it, path, 1))
  if (peers.length > MOST_PEERS) throw invalid(['peers'], `at most ${MOST_PEERS}`, peers.length)
  // Not through `invalid`, which would quote it.
  if (typeof secret !== 'string' || secret.trim() === '') {
    throw new ConfigError(['secret'], 'expected some text, the same on every node')
  }
  const intervalMs = duration(interval, ['interval'], 10)
  if (intervalMs > SECOND) throw invalid(['interval'], 'at most 1 second', interval)
  wholeNumber(maxKeys, ['maxKeys'], 1, LARGEST_MAX_KEYS)
  if (typeof logger?.warn !== 'function') throw invalid(['logger'], 'an object with warn()', logger)
  // A secret read from a file often ends in a line break.
  return { listen, peers, secret: secret.trim(), intervalMs, maxKeys, logger, clock }
}

import { keepsEntries } from '../../algorithms/kinds.js'
import { deriveKey, type Fingerprint, fingerprint, type HashKey } from '../fingerprint.js'
import type { Gate, Target } from '../store.js'

/** Changes whenever released servers could no longer read what is stored, or find it. */
const FORMAT = 1

/**
 * A tag for each subject would leave nothing to batch, so subjects share these. Each hashes to
 * the middle of its own sixth of a Cluster's slots.
 */
const CLUSTER_TAGS = ['ov', 'cw', '86', 'ao', 'bo', 'ew']

const ALPHABET = Uint8Array.from(
  'ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_',
  (character) => character.charCodeAt(0),
)
const MOST_SALTS = 10_000

function letter(bits: number): number {
  return ALPHABET[bits & 63] as number
}

/** Writes 128 bits as 22 characters, in one call so that the text is flat. */
function encode(a: number, b: number, c: number, d: number): string {
  // biome-ignore format: one line for each word, then the bits that are left over
  return String.fromCharCode(
    letter(a), letter(a >> 6), letter(a >> 12), letter(a >> 18), letter(a >> 24),
    letter(b), letter(b >> 6), letter(b >> 12), letter(b >> 18), letter(b >> 24),
    letter(c), letter(c >> 6), letter(c >> 12), letter(c >> 18), letter(c >> 24),
    letter(d), letter(d >> 6), letter(d >> 12), letter(d >> 18), letter(d >> 24),
    letter((a >>> 30) | ((b >>> 30) << 2)), letter((c >>> 30) | ((d >>> 30) << 2)),
  )
}

/** The keys under one hash tag. A single server has one shard, with no tag. */
export interface Shard {
  readonly records: string
  readonly logs: string
  readonly marks: string
  readonly labels: string
}

/** Names what is stored. A subject appears only as a keyed 128-bit hash. */
export class Keys {
  readonly shards: readonly Shard[]
  private readonly highKey: HashKey
  private readonly lowKey: HashKey
  private readonly salts = new Map<string, HashKey>()
  /** The hash of `subject`, kept because a decision names its subject several times in a row. */
  private readonly high: Fingerprint = new Int32Array(2)
  private readonly low: Fingerprint = new Int32Array(2)
  private subject: string | undefined

  constructor(prefix: string, secret: string, isCluster: boolean) {
    this.highKey = deriveKey(secret, 3)
    this.lowKey = deriveKey(secret, 4)
    this.shards = (isCluster ? CLUSTER_TAGS.map((tag) => `{${tag}}`) : ['']).map((tag) => {
      const base = `${prefix}${FORMAT}:${tag}`
      return {
        records: `${base}c:`,
        logs: `${base}l:`,
        marks: `${base}marks`,
        labels: `${base}labels`,
      }
    })
  }

  /** An index into `shards`. It depends on the subject alone, so all its limits stay atomic. */
  shardOf(subject: string): number {
    if (this.shards.length === 1) return 0
    this.hash(subject)
    return ((this.low[1] as number) >>> 1) % this.shards.length
  }

  /** Equal for two targets exactly when `shareKey` says so. */
  keyOf(shard: Shard, { rate, subject }: Target): string {
    if (keepsEntries(rate.kind)) return shard.logs + this.name(subject, rate.saltHigh, rate.saltLow)
    return shard.records + this.nameInScope(rate.scope, subject)
  }

  markIdOf({ scope, subject }: Gate): string {
    return this.nameInScope(scope, subject)
  }

  private nameInScope(scope: string, subject: string): string {
    let salt = this.salts.get(scope)
    if (salt === undefined) {
      if (this.salts.size === MOST_SALTS) this.salts.clear()
      salt = deriveKey(scope, 0)
      this.salts.set(scope, salt)
    }
    return this.name(subject, salt[0], salt[1])
  }

  private name(subject: string, saltHigh: number, saltLow: number): string {
    this.hash(subject)
    const { high, low } = this
    const [a, b] = [(high[0] as number) ^ saltHigh, (high[1] as number) ^ saltLow]
    return encode(a, b, low[0] as number, low[1] as number)
  }

  private hash(subject: string): void {
    if (subject === this.subject) return
    this.subject = subject
    fingerprint(subject, this.highKey[0], this.highKey[1], this.high)
    fingerprint(subject, this.lowKey[0], this.lowKey[1], this.low)
  }
}

/** Whether two different counts are stored in one key. */
export function shareKey(a: Target, b: Target): boolean {
  const isRecord = !keepsEntries(a.rate.kind) && !keepsEntries(b.rate.kind)
  return isRecord && a.subject === b.subject && a.rate.scope === b.rate.scope
}

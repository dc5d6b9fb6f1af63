import { LRUCache } from 'lru-cache'
import type { Identity } from '../../http/identity.js'
import type { MaybePromise } from '../../support/maybe-promise.js'

/** What a credential was found to mean, and until when, in epoch milliseconds. */
export interface Finding {
  readonly identity: Identity | undefined
  readonly until: number
}

const ENTRY_OVERHEAD = 300
const KNOWN_BYTES = 64 * 2 ** 20
const UNKNOWN_BYTES = 4 * 2 ** 20

function boundedTo(maxSize: number): LRUCache<string, Finding> {
  const sizeCalculation = (_: Finding, key: string): number => key.length + ENTRY_OVERHEAD
  return new LRUCache({ maxSize, sizeCalculation })
}

/** Remembers credentials. Bad ones are kept apart, so that a flood cannot push out good ones. */
export class Findings {
  private readonly known = boundedTo(KNOWN_BYTES)
  private readonly unknown = boundedTo(UNKNOWN_BYTES)
  private readonly pending = new Map<string, Promise<Identity | undefined>>()

  /**
   * Calls `find` unless a finding still holds or one is on its way. It is given the identity that
   * has run out, if any, and returns nothing if it will not look.
   */
  identityOf(
    credential: string,
    find: (previous: Identity | undefined) => Promise<Finding> | undefined,
  ): MaybePromise<Identity | undefined> {
    const finding = this.known.get(credential) ?? this.unknown.get(credential)
    if (finding !== undefined && Date.now() < finding.until) return finding.identity
    let pending = this.pending.get(credential)
    if (pending === undefined) {
      pending = find(finding?.identity)?.then((it) => this.remember(credential, it))
      if (pending !== undefined) this.pending.set(credential, pending)
    }
    return pending
  }

  private remember(credential: string, finding: Finding): Identity | undefined {
    const [right, wrong] = finding.identity
      ? [this.known, this.unknown]
      : [this.unknown, this.known]
    // A copy, because a piece of a header would keep the whole header in memory.
    right.set(Buffer.from(credential, 'latin1').toString('latin1'), finding)
    wrong.delete(credential)
    this.pending.delete(credential)
    return finding.identity
  }
}

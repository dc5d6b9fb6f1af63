// Decides what a node publishes, and merges what it hears. Delivery is left to the network.
//
// A node publishes its own totals when they change. One that has missed messages, because it is
// new or was cut off, asks one other node to repeat everything, including departed nodes' totals.
import type { Clock } from '../../support/clock.js'
import type { Total } from './count.js'
import { Inbox } from './inbox.js'
import type { Ledger } from './ledger.js'
import {
  type Coverage,
  decode,
  encode,
  type Message,
  MOST_ORIGINS,
  MOST_TOTALS,
} from './message.js'

/** An idle node still speaks this often, so that the loss of its last message shows. */
const HEARTBEAT_MS = 1000
const SILENT_AFTER_MS = 5000
const FORGOTTEN_AFTER_MS = 60_000
/** A gap that is younger may be messages overtaking each other. */
const REORDERING_MS = 300
/** Asking is repeated this often, and ignored this long after an answer, which it may have crossed. */
const ASK_EVERY_MS = 500

/** These bound the work of one tick. What is left over waits for the next. */
const CHANGES_PER_MS = 100
const REPEATS_PER_MS = 50
const SWEPT_KEYS_PER_MS = 10

interface Repeat {
  readonly from: number
  readonly coverage: Coverage
  readonly totals: Iterator<Total, void>
}

export class Replica {
  private readonly inboxes = new Map<number, Inbox>()
  /** Advanced by ticks alone, so that neither a stall nor a clock step makes peers seem silent. */
  private time = 0
  private serial = 0
  private hadListeners = false
  private sentAt = -Infinity
  private askedAt = -Infinity
  private repeatedAt = -Infinity
  private repeat: Repeat | undefined

  constructor(
    private readonly ledger: Ledger,
    private readonly clock: Clock,
    private readonly publish: (bytes: Uint8Array) => void,
  ) {}

  /** How many other nodes have been heard lately. */
  get peers(): number {
    return this.liveInboxes().length
  }

  /** Whether it hears other nodes, and has missed nothing that they said. */
  get isCaughtUp(): boolean {
    const live = this.liveInboxes()
    return live.length > 0 && live.every(([, inbox]) => inbox.gapSince === Infinity)
  }

  /** Makes the next tick speak, so that a new neighbour finds out what it has missed. */
  greet(): void {
    this.sentAt = -Infinity
  }

  /** While nobody listens, changes are kept for later. */
  tick(elapsedMs: number, hasListeners: boolean): void {
    this.time += elapsedMs
    this.ledger.sweep(elapsedMs * SWEPT_KEYS_PER_MS, this.clock.now())
    for (const [origin, { heardAt }] of this.inboxes) {
      if (this.time - heardAt > FORGOTTEN_AFTER_MS) this.inboxes.delete(origin)
    }
    // It may be the last to know what a departed node used. A gap makes others ask when it is back.
    if (this.hadListeners && !hasListeners) this.serial += 1
    this.hadListeners = hasListeners
    if (!hasListeners) return
    this.sendChanges(elapsedMs * CHANGES_PER_MS)
    this.continueRepeat(elapsedMs * REPEATS_PER_MS)
    this.askIfBehind()
    if (this.time - this.sentAt >= HEARTBEAT_MS) this.send({})
  }

  sendChanges(most: number): void {
    const changes = this.ledger.takeUnsent(most)
    for (let start = 0; start < changes.length; start += MOST_TOTALS) {
      this.send({ totals: changes.slice(start, start + MOST_TOTALS) })
    }
  }

  /** Drops a malformed message. */
  receive(bytes: Uint8Array): void {
    const message = decode(bytes)
    if (message === undefined || message.origin === this.ledger.origin) return
    const now = this.clock.now()
    for (const total of message.totals) this.ledger.merge(total, now)
    if (message.asks === this.ledger.origin) this.beginRepeat()

    const { serial, repeatedFrom, coverage } = message
    const inbox = this.inboxOf(message.origin)
    inbox?.hear(serial, this.time)
    if (repeatedFrom === 0 || !inbox?.hasAll(repeatedFrom, serial)) return
    inbox.cover(serial)
    for (const [origin, through] of coverage) this.inboxes.get(origin)?.cover(through)
  }

  private inboxOf(origin: number): Inbox | undefined {
    const isNew = !this.inboxes.has(origin)
    if (isNew && this.inboxes.size < MOST_ORIGINS) this.inboxes.set(origin, new Inbox())
    return this.inboxes.get(origin)
  }

  private liveInboxes(): [number, Inbox][] {
    return [...this.inboxes].filter(([, { heardAt }]) => this.time - heardAt <= SILENT_AFTER_MS)
  }

  /** Nodes that missed the same messages ask the same origin, and one repeat serves them all. */
  private askIfBehind(): void {
    if (this.time - this.askedAt < ASK_EVERY_MS) return
    const missed = this.liveInboxes().filter(([, it]) => this.time - it.gapSince >= REORDERING_MS)
    if (missed.length === 0) return
    this.askedAt = this.time
    this.send({ asks: Math.min(...missed.map(([origin]) => origin)) })
  }

  private beginRepeat(): void {
    if (this.repeat !== undefined || this.time - this.repeatedAt < ASK_EVERY_MS) return
    const coverage = this.liveInboxes().map(([origin, { through }]) => [origin, through] as const)
    this.repeat = { from: this.serial + 1, coverage, totals: this.ledger.everything() }
  }

  private continueRepeat(most: number): void {
    for (let left = most; left > 0 && this.repeat !== undefined; left -= MOST_TOTALS) {
      const { from, coverage } = this.repeat
      const totals = takeFrom(this.repeat.totals, MOST_TOTALS)
      if (totals.length === MOST_TOTALS) {
        this.send({ totals })
      } else {
        this.repeat = undefined
        this.repeatedAt = this.time
        this.send({ totals, repeatedFrom: from, coverage })
      }
    }
  }

  private send(content: Partial<Message>): void {
    this.serial += 1
    this.sentAt = this.time
    const { serial, ledger } = this
    const blank = {
      origin: ledger.origin,
      serial,
      asks: 0,
      repeatedFrom: 0,
      coverage: [],
      totals: [],
    }
    this.publish(encode({ ...blank, ...content }))
  }
}

function takeFrom(totals: Iterator<Total, void>, most: number): Total[] {
  const taken: Total[] = []
  while (taken.length < most) {
    const { done, value } = totals.next()
    if (done) break
    taken.push(value)
  }
  return taken
}

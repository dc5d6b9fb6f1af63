import { systemClock } from '../../support/clock.js'
import type { Emitter } from '../../support/emitter.js'
import type { Logger } from '../../support/logger.js'
import { StoreError, type StoreEvents } from '../store.js'
import type { Connection } from './connection.js'

const FIRST_PAUSE_MS = 50
const LONGEST_PAUSE_MS = 500
/** A server that fails again this soon is probed slowly, so that it cannot flood the log. */
const RELAPSE_MS = 2000

export interface Probed {
  /** Resolves if the server can make decisions. */
  probe(): Promise<void>
}

interface Failure {
  readonly error: StoreError
  pauseMs: number
  /** On the clock of `performance.now()`. */
  nextProbeAt: number
  cancelTimer(): void
}

/** Knows which lanes are down, and probes them. An outage lasts while any lane is down. */
export class Outage {
  private readonly failures = new Map<Probed, Failure>()
  private beganAt = 0
  private endedAt = -Infinity
  private closed: StoreError | undefined

  constructor(
    private readonly connection: Connection,
    private readonly timeoutMs: number,
    private readonly events: Emitter<StoreEvents>,
    private readonly logger: Logger,
  ) {}

  /** Why `lane` must not be waited for, if it must not. */
  failureOf(lane: Probed): StoreError | undefined {
    if (this.failures.size === 0) return this.closed
    const failure = this.failures.get(lane)
    // Edge runtimes drop timers between requests, so traffic starts an overdue probe.
    const isOverdue = failure && performance.now() > failure.nextProbeAt + LONGEST_PAUSE_MS
    if (isOverdue) this.probe(lane, failure)
    return failure?.error
  }

  begin(lane: Probed, error: StoreError): void {
    if (this.closed !== undefined || this.failures.has(lane)) return
    const isRelapse = performance.now() - this.endedAt < RELAPSE_MS
    const pauseMs = isRelapse ? LONGEST_PAUSE_MS : FIRST_PAUSE_MS
    const failure = { error, pauseMs, nextProbeAt: 0, cancelTimer: (): void => {} }
    this.failures.set(lane, failure)
    this.probeLater(lane, failure)
    if (this.failures.size > 1) return
    this.beganAt = performance.now()
    this.logger.warn(`Redis is unavailable, so onStoreError decides: ${error.message}`)
    this.events.emit('degraded', { error })
  }

  close(): void {
    this.closed = new StoreError('the store is closed')
    for (const failure of this.failures.values()) failure.cancelTimer()
    this.failures.clear()
  }

  private probeLater(lane: Probed, failure: Failure): void {
    const { pauseMs } = failure
    const probe = (): void => this.probe(lane, failure)
    failure.cancelTimer()
    failure.cancelTimer = systemClock.after(pauseMs, probe, { background: true })
    failure.nextProbeAt = performance.now() + pauseMs
    failure.pauseMs = Math.min(2 * pauseMs, LONGEST_PAUSE_MS)
  }

  private probe(lane: Probed, failure: Failure): void {
    failure.cancelTimer()
    failure.nextProbeAt = performance.now() + this.timeoutMs
    const isCurrent = (): boolean => this.failures.get(lane) === failure
    lane.probe().then(
      () => isCurrent() && this.end(lane),
      () => {
        if (!isCurrent()) return
        this.connection.refresh?.()
        this.probeLater(lane, failure)
      },
    )
  }

  private end(lane: Probed): void {
    this.failures.delete(lane)
    if (this.failures.size > 0) return
    this.endedAt = performance.now()
    const downMs = Math.round(this.endedAt - this.beganAt)
    this.logger.warn(`Redis is back after ${downMs} ms`)
    this.events.emit('recovered', { downMs })
  }
}

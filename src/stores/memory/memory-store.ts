import { adjust, inspect, spend } from '../../algorithms/counter.js'
import { decideGroup } from '../../algorithms/group.js'
import { algorithmOf } from '../../algorithms/kinds.js'
import { catchUp, fits } from '../../algorithms/take.js'
import { Mode, type Reading } from '../../algorithms/types.js'
import { type Clock, systemClock } from '../../support/clock.js'
import { Emitter } from '../../support/emitter.js'
import { lazy } from '../../support/lazy.js'
import { consoleLogger, type Logger } from '../../support/logger.js'
import { checkOptions, wholeNumber } from '../../support/options.js'
import { createDigest, deriveKey, randomSecret } from '../fingerprint.js'
import {
  type Adjustment,
  type Charge,
  type Counter,
  type Gate,
  type Group,
  MAX_MARKS,
  type Mark,
  type MarkKind,
  type NewMark,
  type Outcome,
  type StoreEvents,
  type SyncStore,
  type Target,
} from '../store.js'
import { Cell, CounterTable } from './counter-table.js'
import { MarkTable } from './mark-table.js'
import { STATE_FILE_OPTIONS, StateFile, type StateFileOptions } from './state/state-file.js'

export interface MemoryStoreOptions extends StateFileOptions {
  /** The most counters kept: one for each key and limit. Default 2,000,000, about 100 MB. */
  maxKeys?: number
  clock?: Clock
}

const DEFAULT_MAX_KEYS = 2_000_000
const LARGEST_MAX_KEYS = 100_000_000

export class MemoryStore implements SyncStore {
  readonly sync = true
  readonly clock: Clock
  readonly events: Emitter<StoreEvents> = new Emitter()
  readonly digest: (text: string) => string

  private readonly counters: CounterTable
  private readonly marks: MarkTable
  private readonly file: StateFile | undefined
  private readonly logger: Logger
  /** Reused by every decision, which is safe because nothing interrupts one. */
  private readonly cells: Cell[] = [new Cell()]

  constructor(options: MemoryStoreOptions) {
    checkOptions(options, ['maxKeys', 'clock', ...STATE_FILE_OPTIONS], [])
    const { maxKeys = DEFAULT_MAX_KEYS, clock = systemClock } = options
    wholeNumber(maxKeys, ['maxKeys'], 1, LARGEST_MAX_KEYS)
    this.logger = options.logger ?? consoleLogger
    this.file = StateFile.open(options, clock)
    // Made on first use, because Cloudflare Workers allow no random values at start-up.
    const secret = lazy(() => this.file?.secret ?? randomSecret())
    const digest = lazy(() => createDigest(secret()))
    this.clock = clock
    this.digest = (text: string): string => digest()(text)
    this.counters = new CounterTable(maxKeys, () => deriveKey(secret(), 0), {
      evicted: this.overflowReporter({ table: 'counters', capacity: maxKeys, action: 'evicted' }),
      shared: this.overflowReporter({ table: 'counters', capacity: maxKeys, action: 'shared' }),
    })
    this.marks = new MarkTable(
      secret,
      this.overflowReporter({ table: 'marks', capacity: MAX_MARKS }),
    )
    this.file?.keep({ secret: secret(), counters: this.counters, marks: this.marks })
  }

  /** How many counters are kept, including expired ones whose room has not been needed yet. */
  get size(): number {
    return this.counters.size
  }

  get isUnmarked(): boolean {
    return this.marks.isEmpty
  }

  apply({ mode, charges, gates }: Group): Outcome {
    const now = this.clock.now()
    const mark = this.marks.isEmpty ? undefined : this.marks.find(gates, now)
    if (mark !== undefined) return { allowed: false, readings: [], mark }

    const { cells, counters } = this
    while (cells.length < charges.length) cells.push(new Cell(cells.at(-1)))
    for (let i = 0; i < charges.length; i++) {
      const { rate, subject } = charges[i] as Charge
      counters.load(cells[i] as Cell, rate, subject, now)
    }
    const readings = new Array<Reading>(charges.length)
    const allowed = decideGroup(charges, cells, mode, now, readings)
    if (allowed && mode !== Mode.Peek) {
      for (let i = 0; i < charges.length; i++) {
        counters.save(cells[i] as Cell, (charges[i] as Charge).rate, readings[i] as Reading, now)
      }
    }
    return { allowed, readings, mark }
  }

  takeOne(scope: string, rate: Counter, subject: string, cost: number): Reading | undefined {
    const now = this.clock.now()
    if (!this.marks.isEmpty && this.marks.find([{ scope, subject }], now)) return undefined
    const cell = this.cells[0] as Cell
    this.counters.load(cell, rate, subject, now)
    if (!fits(rate, catchUp(algorithmOf(rate.kind), cell, rate, now), cost))
      return inspect(cell, rate, cost, now)
    const reading = spend(cell, rate, cost, Mode.Take, now)
    this.counters.save(cell, rate, reading, now)
    return reading
  }

  adjust(adjustments: readonly Adjustment[]): Reading[] {
    const now = this.clock.now()
    const cell = this.cells[0] as Cell
    return adjustments.map(({ rate, subject, refund, stamp, charge }) => {
      this.counters.load(cell, rate, subject, now)
      const reading = adjust(cell, rate, refund, stamp, charge, now)
      this.counters.save(cell, rate, reading, now)
      return reading
    })
  }

  reset(targets: readonly Target[]): void {
    for (const { rate, subject } of targets) this.counters.delete(rate, subject)
  }

  setMark(gate: Gate, mark: NewMark): boolean {
    return this.marks.set(gate, mark, this.clock.now())
  }

  clearMark(which: Gate | string, kinds: readonly MarkKind[]): boolean {
    return this.marks.clear(which, kinds, this.clock.now())
  }

  listMarks(): Mark[] {
    return this.marks.list(this.clock.now())
  }

  /** Writes the state file now, without waiting for its turn. */
  async save(): Promise<void> {
    if (this.file === undefined) throw new Error('this store has no stateFile to save to')
    await this.file.save()
  }

  /** Saves and unlocks the state file, if there is one. */
  close(): void {
    this.file?.close()
  }

  private overflowReporter(event: StoreEvents['overflow']): (now: number) => void {
    let reportedAt = -Infinity
    return (now) => {
      if (Math.abs(now - reportedAt) < 1000) return
      if (reportedAt === -Infinity && !this.events.has('overflow')) {
        this.logger.warn(`the memory store is full, at ${event.capacity} ${event.table}`)
      }
      reportedAt = now
      // A listener may decide on this store, so it must not run inside a decision's cells.
      const inUse = this.cells.splice(0, this.cells.length, new Cell())
      this.events.emit('overflow', event)
      this.cells.splice(0, this.cells.length, ...inUse)
    }
  }
}

/** Keeps counters in this process. Its verbs return plain values, not promises. */
export function memoryStore(options: MemoryStoreOptions = {}): MemoryStore {
  return new MemoryStore(options)
}

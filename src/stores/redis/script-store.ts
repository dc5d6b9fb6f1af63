import type { Reading } from '../../algorithms/types.js'
import { type Clock, systemClock } from '../../support/clock.js'
import { type Duration, duration } from '../../support/duration.js'
import { Emitter } from '../../support/emitter.js'
import { consoleLogger, type Logger } from '../../support/logger.js'
import { invalid, text } from '../../support/options.js'
import { createDigest } from '../fingerprint.js'
import type {
  Adjustment,
  AsyncStore,
  Charge,
  Gate,
  Group,
  Mark,
  MarkKind,
  NewMark,
  Outcome,
  StoreEvents,
  Target,
} from '../store.js'
import type { Resolve } from './batch.js'
import type { Connection } from './connection.js'
import { Deadline } from './deadline.js'
import { Keys, shareKey } from './keys.js'
import { Lane, type LaneContext } from './lane.js'
import { SharedMarks } from './marks.js'
import { Outage } from './outage.js'
import { decideInParts, type Part, partition } from './parts.js'
import { Op, type Step } from './protocol.js'
import { Refusals } from './refusals.js'
import type { Reply, SharedOutcome } from './reply.js'
import { Shapes, storedCounter } from './steps.js'

export interface SharedStoreOptions {
  /** Begins every key. Default `'headgate:'`. */
  prefix?: string
  /** Keys the hashes that stand for callers in Redis. Every process must give the same. */
  secret?: string
  /** How long a decision waits for Redis. Default 250 ms. */
  timeout?: Duration
  /** Told when an outage begins and ends. Default: the console. */
  logger?: Logger
  /** For tests: replaces the server's clock. */
  clock?: Clock
}

export const SHARED_OPTIONS: readonly string[] = ['prefix', 'secret', 'timeout', 'logger', 'clock']

const DEFAULT_TIMEOUT_MS = 250
const SHORTEST_TIMEOUT_MS = 10

function readPrefix(prefix: unknown = 'headgate:'): string {
  // Braces would choose a Cluster's slot.
  if (typeof prefix === 'string' && !/[{}]/.test(prefix)) return prefix
  throw invalid(['prefix'], 'text without braces', prefix)
}

/** A store on anything that runs the script. `connect` is called once the options are checked. */
export class ScriptStore implements AsyncStore {
  readonly sync = false
  readonly clock: Clock
  readonly events: Emitter<StoreEvents> = new Emitter()
  readonly digest: (text: string) => string

  private readonly context: LaneContext
  private readonly lanes: readonly Lane[]
  private readonly marks: SharedMarks
  private readonly refusals: Refusals

  constructor(options: SharedStoreOptions, connect: () => Connection) {
    const { clock: ownClock, logger = consoleLogger, timeout = DEFAULT_TIMEOUT_MS } = options
    const prefix = readPrefix(options.prefix)
    const secret = options.secret === undefined ? '' : text(options.secret, ['secret'])
    const timeoutMs = duration(timeout, ['timeout'], SHORTEST_TIMEOUT_MS)
    if (typeof logger?.warn !== 'function')
      throw invalid(['logger'], 'an object with warn()', logger)

    const { events } = this
    const connection = connect()
    const keys = new Keys(prefix, secret, connection.isCluster)
    this.clock = ownClock ?? systemClock
    this.digest = createDigest(secret)
    this.refusals = new Refusals(this.clock, this.digest)
    this.context = {
      connection,
      keys,
      shapes: new Shapes(),
      timeoutMs,
      ownClock,
      events,
      outage: new Outage(connection, timeoutMs, events, logger),
      observe: (group: Group, outcome: SharedOutcome): void =>
        this.refusals.observe(group, outcome),
      decideKeyByKey: (group: Group): Promise<SharedOutcome> => this.decideKeyByKey(group),
    }
    this.lanes = keys.shards.map((shard) => new Lane(this.context, shard))
    this.marks = new SharedMarks(this.lanes, keys, events, () => this.clock.now())
  }

  apply(group: Group): Promise<Outcome> {
    return new Promise((resolve) => this.submit(group, resolve))
  }

  submit(group: Group, answer: Resolve<Outcome>): void {
    const refusal = this.refusals.recall(group)
    if (refusal !== undefined) {
      answer(refusal)
      return
    }
    const lane = this.laneOfGroup(group)
    if (this.lanes.length === 1 || group.charges.every((it) => this.laneOf(it) === lane)) {
      lane.decide(group, answer)
    } else {
      answer(this.decideLaneByLane(group))
    }
  }

  adjust(adjustments: readonly Adjustment[]): Promise<Reading[]> {
    const readings = adjustments.map((it) => {
      const { refund, stamp, charge } = it
      const step = { op: Op.Adjust, ...storedCounter(it.rate), refund, stamp, charge } as const
      return this.change(it, step, (reply) => reply.reading())
    })
    return Promise.all(readings)
  }

  async reset(targets: readonly Target[]): Promise<void> {
    await Promise.all(
      targets.map((it) => this.change(it, { op: Op.Reset, ...storedCounter(it.rate) }, () => {})),
    )
  }

  setMark(gate: Gate, mark: NewMark): Promise<boolean> {
    return this.changeMark(gate, this.marks.set(gate, mark))
  }

  clearMark(which: Gate | string, kinds: readonly MarkKind[]): Promise<boolean> {
    return this.changeMark(which, this.marks.clear(which, kinds))
  }

  listMarks(): Promise<Mark[]> {
    return this.marks.list()
  }

  /** Finishes the calls already made, then disconnects. A caller's own client stays open. */
  async close(): Promise<void> {
    this.context.outage.close()
    await Promise.all(this.lanes.map((lane) => lane.drain()))
    this.context.connection.close?.()
  }

  private laneOf({ subject }: Target | Gate): Lane {
    return this.lanes[this.context.keys.shardOf(subject)] as Lane
  }

  private laneOfGroup({ charges, gates }: Group): Lane {
    const first = charges[0] ?? gates[0]
    return first === undefined ? (this.lanes[0] as Lane) : this.laneOf(first)
  }

  /** Forgets twice, because a refusal that is on its way back may be remembered in between. */
  private change<T>(target: Target, step: Step, readAnswer: (reply: Reply) => T): Promise<T> {
    const lane = this.laneOf(target)
    const read = (reply: Reply): T => {
      this.refusals.forgetCounter(target)
      return readAnswer(reply)
    }
    this.refusals.forgetCounter(target)
    return lane.command({ step, keys: [this.context.keys.keyOf(lane.shard, target)], read })
  }

  private changeMark(which: Gate | string, change: Promise<boolean>): Promise<boolean> {
    this.refusals.forgetGate(which)
    return change.finally(() => this.refusals.forgetGate(which))
  }

  private decideLaneByLane(group: Group): Promise<SharedOutcome> {
    const parts = partition(group.charges, (a, b) => this.laneOf(a) === this.laneOf(b))
    return this.decideInParts(group, parts, (part) => {
      return new Promise((resolve) => this.laneOfGroup(part).decide(part, resolve))
    })
  }

  private decideKeyByKey(group: Group): Promise<SharedOutcome> {
    const lane = this.laneOfGroup(group)
    const gatesAlone: Charge[][] = group.gates.length > 0 ? [[]] : []
    const parts = [...gatesAlone, ...partition(group.charges, shareKey)]
    return this.decideInParts(group, parts, (part) => lane.decideAlone(part))
  }

  private decideInParts(
    group: Group,
    parts: readonly Part[],
    decide: (part: Group) => Promise<SharedOutcome>,
  ): Promise<SharedOutcome> {
    return new Promise((resolve, reject) => {
      const deadline = new Deadline(this.context.timeoutMs, reject)
      const isAbandoned = (): boolean => deadline.isOver
      decideInParts({ decide, adjust: (it) => this.adjust(it), isAbandoned }, group, parts)
        .then((outcome) => {
          if (!outcome.allowed) this.refusals.observe(group, outcome)
          resolve(outcome)
        }, reject)
        .finally(() => deadline.cancel())
    })
  }
}

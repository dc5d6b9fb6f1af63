import { Kind, Mode } from '../../algorithms/types.js'
import type { Clock } from '../../support/clock.js'
import type { Emitter } from '../../support/emitter.js'
import type { Group, StoreError, StoreEvents } from '../store.js'
import { answerCallers, Batch, type CommandCall, type Resolve } from './batch.js'
import type { Connection } from './connection.js'
import type { Keys, Shard } from './keys.js'
import type { Outage } from './outage.js'
import type { Reply, SharedOutcome } from './reply.js'
import { isSlotMoving, ScriptRunner } from './script-runner.js'
import type { Shapes } from './steps.js'

/** What the lanes of one store have in common. */
export interface LaneContext {
  readonly connection: Connection
  readonly keys: Keys
  readonly shapes: Shapes
  readonly timeoutMs: number
  /** Replaces the server's clock, in tests. */
  readonly ownClock: Clock | undefined
  readonly events: Emitter<StoreEvents>
  readonly outage: Outage
  /** Sees every outcome, in the order in which Redis decided. */
  observe(group: Group, outcome: SharedOutcome): void
  /** Decides one key at a time, which is all that a slot allows while it moves. */
  decideKeyByKey(group: Group): Promise<SharedOutcome>
}

/** A write, behind a gate, like any decision: a server that can only read has not recovered. */
const PROBE: Group = {
  mode: Mode.Take,
  gates: [{ scope: '', subject: '' }],
  charges: [
    {
      subject: '',
      cost: 0,
      min: 0,
      // biome-ignore format: the rate, then the counter
      rate: {
        kind: Kind.FixedWindow, limit: 1, window: 1, capacity: 1, periodEnds: undefined,
        id: '', scope: '', saltHigh: 0, saltLow: 0,
      },
    },
  ],
}

/** Gathers the calls on one shard into batches, and stops sending them while it is down. */
export class Lane {
  private readonly runner: ScriptRunner
  private open: Batch | undefined
  private isFlushDue = false
  private readonly inFlight = new Set<Promise<void>>()

  constructor(
    private readonly context: LaneContext,
    readonly shard: Shard,
  ) {
    this.runner = new ScriptRunner(context.connection, context.timeoutMs)
  }

  decide(group: Group, resolve: Resolve<SharedOutcome>): void {
    const failure = this.context.outage.failureOf(this)
    if (failure === undefined) this.enqueue(group, resolve)
    else resolve(Promise.reject(failure))
  }

  /** In a batch of its own. */
  decideAlone(group: Group): Promise<SharedOutcome> {
    return new Promise((resolve) => {
      const batch = this.newBatch()
      batch.addDecision(group, resolve)
      this.send(batch, true)
    })
  }

  command<T>(call: Omit<CommandCall<T>, 'resolve'>): Promise<T> {
    const failure = this.context.outage.failureOf(this)
    if (failure !== undefined) return Promise.reject(failure)
    return new Promise((resolve) => {
      const batch = this.openBatch(false)
      batch.addCommand({ ...call, resolve })
      if (batch.isFull) this.flush()
    })
  }

  async probe(): Promise<void> {
    const batch = this.newBatch()
    batch.addDecision(PROBE, () => {})
    try {
      await this.runner.run(batch)
    } catch (error) {
      if (!isSlotMoving(error)) throw error
    }
  }

  /** Resolves when every call made so far has its answer. */
  async drain(): Promise<void> {
    for (this.flush(); this.inFlight.size > 0; this.flush()) await Promise.all(this.inFlight)
  }

  private enqueue(group: Group, resolve: Resolve<SharedOutcome>): void {
    const batch = this.openBatch(true)
    batch.addDecision(group, resolve)
    if (batch.isFull) this.flush()
  }

  private newBatch(): Batch {
    return new Batch(
      this.context.keys,
      this.context.shapes,
      this.shard,
      this.context.ownClock?.now(),
    )
  }

  private openBatch(isForDecision: boolean): Batch {
    const { open, context } = this
    if (open !== undefined) {
      if (open.now === context.ownClock?.now() && !(isForDecision && open.changesMarks)) return open
      this.flush()
    }
    if (!this.isFlushDue) {
      this.isFlushDue = true
      context.connection.afterTurn(() => {
        this.isFlushDue = false
        this.flush()
      })
    }
    this.open = this.newBatch()
    return this.open
  }

  private flush(): void {
    const { open } = this
    this.open = undefined
    if (open !== undefined) this.send(open, false)
  }

  private sendAlone(call: CommandCall): void {
    const batch = this.newBatch()
    batch.addCommand(call)
    this.send(batch, true)
  }

  private send(batch: Batch, isAlone: boolean): void {
    const { events, outage } = this.context
    const sentAt = performance.now()
    const sending: Promise<void> = this.runner.run(batch).then(
      (reply) => {
        this.inFlight.delete(sending)
        this.deliver(batch, reply)
        if (!events.has('roundTrip')) return
        events.emit('roundTrip', {
          durationMs: performance.now() - sentAt,
          decisions: batch.callers,
        })
      },
      (error: StoreError) => {
        this.inFlight.delete(sending)
        const isMoving = isSlotMoving(error)
        if (!isMoving) outage.begin(this, error)
        if (isMoving && !isAlone) this.sendSingly(batch)
        else fail(batch, error)
      },
    )
    this.inFlight.add(sending)
  }

  private deliver(batch: Batch, reply: Reply): void {
    for (const call of batch.calls) {
      if (!('group' in call)) {
        call.resolve(call.read(reply))
        continue
      }
      const { group, callers } = call
      const outcome = reply.outcome(group, callers.length)
      this.context.observe(group, outcome)
      // Those for whom nothing was left ask again, to learn how long to wait.
      for (let turn = answerCallers(call, outcome); turn < callers.length; turn++) {
        this.enqueue(group, callers[turn] as Resolve<SharedOutcome>)
      }
    }
  }

  private sendSingly(batch: Batch): void {
    for (const call of batch.calls) {
      if (!('group' in call)) this.sendAlone(call)
      else for (const resolve of call.callers) resolve(this.context.decideKeyByKey(call.group))
    }
  }
}

function fail(batch: Batch, error: StoreError): void {
  const failure = Promise.reject<never>(error)
  for (const call of batch.calls) {
    if ('group' in call) for (const resolve of call.callers) resolve(failure)
    else call.resolve(failure)
  }
}

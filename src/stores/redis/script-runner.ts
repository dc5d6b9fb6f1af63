import { StoreError } from '../store.js'
import type { Batch } from './batch.js'
import type { Connection } from './connection.js'
import { Deadline } from './deadline.js'
import { Status } from './protocol.js'
import { Reply } from './reply.js'

function hasCode(error: unknown, code: string): boolean {
  return error instanceof Error ? error.message.includes(code) : String(error).includes(code)
}

/** Whether a Cluster ran nothing, because the slot is on its way to another node. */
export function isSlotMoving(error: unknown): boolean {
  return hasCode(error, 'TRYAGAIN') || hasCode(error, 'Cluster redirections')
}

function asStoreError(cause: unknown): StoreError {
  if (cause instanceof StoreError) return cause
  const { message, code } = Object(cause)
  const isClusterNode = /^(?:CROSSSLOT|MOVED) /.test(message)
  const hint = isClusterNode
    ? ' (for a Cluster, give a redis+cluster:// URL or a cluster client)'
    : ''
  return new StoreError(`${message || code || cause}${hint}`, { cause })
}

/** Runs batches on the server that holds one shard, each within the deadline and at most once. */
export class ScriptRunner {
  /** The server's time less `performance.now()`. Too low is safe: batches are then found late. */
  private offset: number
  private marksExist = false

  constructor(
    private readonly connection: Connection,
    private readonly timeoutMs: number,
  ) {
    this.offset = connection.guessesTime ? Date.now() - performance.now() : -Infinity
  }

  /** Rejects with a `StoreError`. */
  run(batch: Batch): Promise<Reply> {
    return new Promise((resolve, reject) => {
      const deadline = new Deadline(this.timeoutMs, reject)
      this.runUntilDone(batch, deadline).then(
        (reply) => {
          deadline.cancel()
          if (reply !== undefined) resolve(reply)
        },
        (error: unknown) => {
          deadline.cancel()
          reject(asStoreError(error))
        },
      )
    })
  }

  /** Sends again only when Redis has said that it did nothing. */
  private async runUntilDone(batch: Batch, deadline: Deadline): Promise<Reply | undefined> {
    const { connection } = this
    let isLoaded = true
    let withGates = this.marksExist
    while (!deadline.isOver) {
      const serverDeadline = Math.max(0, Math.floor(deadline.end + this.offset))
      const [keys, request] = batch.encode(serverDeadline, withGates)
      const script = isLoaded ? connection.script.sha : connection.script.source
      const args = [script, String(keys.length), ...keys, request]
      const sentAt = performance.now()
      let values: unknown
      try {
        values = await connection.send(isLoaded ? 'EVALSHA' : 'EVAL', args, keys[0] ?? '')
      } catch (error) {
        if (isLoaded && hasCode(error, 'NOSCRIPT')) isLoaded = false
        else if (keys.length > 1 || !isSlotMoving(error)) throw error
        continue
      }
      if (!Array.isArray(values)) throw new StoreError('the reply is not one that the script gives')
      const reply = new Reply(values, batch.now)
      isLoaded = true
      this.learnTime(reply.serverTime, sentAt)
      if (reply.status === Status.Late) continue
      withGates = reply.status !== Status.Done
      if (batch.hasGates) this.marksExist = withGates
      if (reply.status !== Status.NeedsGates) return reply
    }
    return undefined
  }

  /** The server read its clock between the sending and now, which bounds the offset. */
  private learnTime(serverTime: number, sentAt: number): void {
    const lowest = serverTime - performance.now()
    const highest = serverTime + 1 - sentAt
    if (this.offset < lowest || this.offset > highest) this.offset = lowest
  }
}

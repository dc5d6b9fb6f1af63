import type { Emitter } from '../../support/emitter.js'
import {
  type Gate,
  MAX_BANS,
  MAX_MARKS,
  type Mark,
  type MarkKind,
  type NewMark,
  type StoreEvents,
} from '../store.js'
import type { Keys } from './keys.js'
import type { Lane } from './lane.js'
import { type MarkStep, Op, SetResult } from './protocol.js'
import type { Reply } from './reply.js'
import { MARK_KINDS } from './steps.js'

const OVERFLOW_PAUSE_MS = 1000
const MARK_ID = /^[\w-]{22}$/

/** Every shard has every mark, so that gates add no round trip. The first has the labels too. */
export class SharedMarks {
  private overflowedAt = -Infinity

  constructor(
    private readonly lanes: readonly Lane[],
    private readonly keys: Keys,
    private readonly events: Emitter<StoreEvents>,
    private readonly now: () => number,
  ) {}

  async set(gate: Gate, { kind, forMs, label }: NewMark): Promise<boolean> {
    const id = this.keys.markIdOf(gate)
    const code = MARK_KINDS.indexOf(kind)
    const capacity = kind === 'ban' ? MAX_BANS : MAX_MARKS
    const [result] = await this.onEveryShard((hasLabels) => {
      const text = hasLabels ? JSON.stringify([gate.scope, label]) : undefined
      return { op: Op.SetMark, id, code, forMs, capacity, label: text }
    })
    if (result === SetResult.Full) this.reportOverflow()
    return result === SetResult.Set
  }

  async clear(which: Gate | string, kinds: readonly MarkKind[]): Promise<boolean> {
    const id = typeof which === 'string' ? which : this.keys.markIdOf(which)
    if (!MARK_ID.test(id)) return false
    const codes = kinds.map((kind) => MARK_KINDS.indexOf(kind))
    const results = await this.onEveryShard((hasLabels) => ({
      op: Op.ClearMark,
      id,
      codes,
      hasLabels,
    }))
    return results.includes(1)
  }

  async list(): Promise<Mark[]> {
    const lane = this.lanes[0] as Lane
    const keys = [lane.shard.marks, lane.shard.labels]
    // By id, because a scan may show a mark twice.
    const marks = new Map<string, Mark>()
    const read = (reply: Reply): string => {
      const next = reply.text()
      for (let left = reply.number(); left > 0; left--) {
        const mark = readMark(reply)
        if (mark.remainingMs > 0) marks.set(mark.id, mark)
      }
      return next
    }
    let cursor = '0'
    do {
      cursor = await lane.command({ step: { op: Op.ListMarks, cursor }, keys, read })
    } while (cursor !== '0')
    return [...marks.values()]
  }

  private onEveryShard(stepFor: (hasLabels: boolean) => MarkStep): Promise<number[]> {
    const results = this.lanes.map((lane, index) => {
      const { marks, labels } = lane.shard
      const keys = index === 0 ? [marks, labels] : [marks]
      return lane.command({ step: stepFor(index === 0), keys, read: (reply) => reply.number() })
    })
    return Promise.all(results)
  }

  private reportOverflow(): void {
    if (Math.abs(this.now() - this.overflowedAt) < OVERFLOW_PAUSE_MS) return
    this.overflowedAt = this.now()
    this.events.emit('overflow', { table: 'marks', capacity: MAX_MARKS })
  }
}

function readMark(reply: Reply): Mark {
  const id = reply.text()
  const kind = reply.markKind()
  const remainingMs = reply.number()
  const [scope, label] = readLabel(reply.text())
  return { id, scope, kind, label, remainingMs }
}

/** A mark whose label is lost still holds, so it is still listed. */
function readLabel(text: string): [scope: string, label: string] {
  if (text === '') return ['', '']
  try {
    const [scope, label] = JSON.parse(text)
    return [String(scope), String(label)]
  } catch {
    return ['', '']
  }
}

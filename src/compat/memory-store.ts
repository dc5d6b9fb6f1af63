import { memoryStore } from '../stores/memory/memory-store.js'
import type { SyncStore } from '../stores/store.js'
import { EngineStore } from './engine-store.js'
import { nextSerial } from './origin.js'

interface Table {
  engine?: SyncStore
}

const tablesByPlace = new Map<string, Table>()

/** Counts in this process. It holds no timers, so a window may be of any length. */
export class MemoryStore extends EngineStore {
  readonly localKeys: boolean = true
  /** Tells whether the store was made before or during a request. */
  readonly serial: number = nextSerial()
  private table: Table = {}

  get engine(): SyncStore {
    this.table.engine ??= memoryStore()
    return this.table.engine
  }

  /** Counts together with the other stores that joined `place`. Returns whether it is the first. */
  join(place: string): boolean {
    const shared = tablesByPlace.get(place)
    if (shared === undefined) tablesByPlace.set(place, this.table)
    else this.table = shared
    return shared === undefined
  }

  async resetAll(): Promise<void> {
    this.table.engine = undefined
  }

  shutdown(): void {
    this.table.engine = undefined
  }
}

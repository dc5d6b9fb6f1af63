import { type MemoryStore, memoryStore } from './memory-store.js'

// A global, so that the ES module and CommonJS copies of the package count together.
const SLOT = Symbol.for('headgate.defaultStore')

/** The one memory store of this process, used wherever no store is given. */
export function defaultStore(): MemoryStore {
  const holder = globalThis as { [SLOT]?: MemoryStore }
  holder[SLOT] ??= memoryStore()
  return holder[SLOT]
}

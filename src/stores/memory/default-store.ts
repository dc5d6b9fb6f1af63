import { consoleLogger, type Logger } from '../../support/logger.js'
import { type MemoryStore, memoryStore } from './memory-store.js'
import { warnIfReplicated } from './replicas.js'

// A global, so that the ES module and CommonJS copies of the package count together.
const SLOT = Symbol.for('headgate.defaultStore')

/** The one memory store of this process, used wherever no store is given. */
export function defaultStore(logger: Logger = consoleLogger): MemoryStore {
  const holder = globalThis as { [SLOT]?: MemoryStore }
  if (holder[SLOT] === undefined) warnIfReplicated(logger, 'store: memoryStore()')
  holder[SLOT] ??= memoryStore()
  return holder[SLOT]
}

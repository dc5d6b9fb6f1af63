import path from 'node:path'
import { onTestFinished } from 'vitest'
import { createLimiter, memoryStore } from '../../src/index.js'
import { manualClock } from '../../src/testing/index.js'
import { folderWith } from '../support/gateway.js'

export const LIMITS = {
  counter: '100/hour',
  log: '10/hour',
  fixed: { algorithm: 'fixed-window', limit: 10, window: '1h' },
  bucket: { algorithm: 'token-bucket', limit: 7, window: '1h', burst: 10 },
  leaky: { algorithm: 'leaky-bucket', limit: 7, window: '1h', queue: 10 },
  daily: { limit: 50_000, calendar: 'day', timeZone: 'Asia/Tokyo' },
}

/** A state file, and a way to open one store after another on it. */
export function stateRig(files = {}) {
  const folder = folderWith(files)
  const stateFile = path.join(folder, 'state')
  const clock = manualClock()
  const warnings: string[] = []
  const logger = { warn: (message) => warnings.push(message) }

  function open(options = {}) {
    const store = memoryStore({ stateFile, clock, logger, ...options })
    onTestFinished(() => store.close())
    const limiter = (limits, more = {}) => createLimiter({ name: 'api', limits, store, ...more })
    return { store, limiter }
  }
  return { folder, stateFile, clock, warnings, open }
}

/** The traffic that `fixtures/format-1.state` holds. It takes ten minutes of the clock. */
export function useEverything({ limiter }, clock) {
  for (const [name, limits] of Object.entries(LIMITS)) {
    limiter(limits, { name }).take('alice', { cost: 2 })
  }
  clock.advance('10m')
  for (const [name, limits] of Object.entries(LIMITS)) {
    limiter(limits, { name }).take('alice', { cost: 3 })
  }
  const guarded = limiter('1/hour', { name: 'guarded', ban: { after: 1, for: '2h' } })
  guarded.take('mallory')
  guarded.take('mallory')
  guarded.block('203.0.113.9', { for: '3h' })
  guarded.exempt({ user: 'zoë' }, { for: '4h' })
}

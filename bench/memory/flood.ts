// Ten million distinct keys on the default store: the most memory, and the longest single call.
import { createLimiter } from 'headgate'
import { BATCH, batchOf, bytesInUse } from './keys.js'

const KEYS = 10_000_000

const limiter = createLimiter({ name: 'bench', limits: '100/hour' })
// In place of the default warning, whose first use makes Node load its console.
limiter.on('overflow', () => {})
const before = await bytesInUse()
let id = 0
let longestMs = 0
let peakRss = 0
for (let done = 0; done < KEYS; done += BATCH) {
  const keys = batchOf(() => id++)
  let last = performance.now()
  for (const key of keys) {
    limiter.take(key)
    const now = performance.now()
    longestMs = Math.max(longestMs, now - last)
    last = now
  }
  peakRss = Math.max(peakRss, process.memoryUsage.rss())
}
const bytes = (await bytesInUse()) - before
console.log(JSON.stringify({ longestMs, keys: limiter.store.size, bytes, peakRss }))

// Queues many jobs behind a slow rate, then lifts the rate, and prints the cost of each job.
import { createPacer } from 'headgate/pacer'

export interface BacklogCost {
  queueNs: number
  runNs: number
  bytes: number
}

function heapBytes(): number {
  globalThis.gc?.()
  return process.memoryUsage().heapUsed
}

const jobs = Number(process.argv[2])
const pacer = createPacer({ name: 'bench', rate: '1/hour' })
const job = (): void => {}
const nsPerJobSince = (start: number): number => ((performance.now() - start) * 1e6) / jobs

const before = heapBytes()
const queuedFrom = performance.now()
for (let i = 0; i < jobs; i++) pacer.schedule(job)
const queueNs = nsPerJobSince(queuedFrom)
const bytes = (heapBytes() - before) / jobs

const runFrom = performance.now()
pacer.setRate('100000000/s')
await pacer.drain()
console.log(JSON.stringify({ queueNs, runNs: nsPerJobSince(runFrom), bytes } satisfies BacklogCost))

// One full sliding log, which gains an entry and loses one at every call. Calls are made in turn.
import { createLimiter, memoryStore } from 'headgate'
import { redisStore } from 'headgate/redis'
import { manualClock } from 'headgate/testing'

const CALLS = 20_000

const [size = 0, url] = [Number(process.argv[2]), process.argv[3]]
const clock = manualClock(Date.now())
const store = url === undefined ? memoryStore({ clock }) : redisStore({ url, clock })
const limits = { algorithm: 'sliding-log', limit: size, window: size } as const
const limiter = createLimiter({ name: `log of ${size}`, limits, store })

async function nanosPerCall(calls: number): Promise<number> {
  const start = performance.now()
  for (let i = 0; i < calls; i++) {
    clock.advance(1)
    if (!(await limiter.take('k')).allowed) throw new Error('refused')
  }
  return ((performance.now() - start) * 1e6) / calls
}

await nanosPerCall(Math.max(size, CALLS))
console.log(await nanosPerCall(CALLS))
process.exit()

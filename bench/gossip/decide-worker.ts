// Decides flat out, with pauses for the event loop, so that the time includes all the gossip.
import { setImmediate } from 'node:timers/promises'
import { createLimiter, memoryStore } from 'headgate'
import { gossipStore } from 'headgate/gossip'

const WARM_UP_MS = 500
const MEASURED_MS = 1500
const BATCH = 2000

const [kind, keyCount, peer = '', secret = ''] = process.argv.slice(2)
const store =
  kind === 'gossip'
    ? await gossipStore({ listen: '127.0.0.1:0', peers: peer, secret })
    : memoryStore()
const limiter = createLimiter({ name: `bench-${process.pid}`, limits: '1000000000/min', store })
const keys = Array.from({ length: Number(keyCount) }, (_, index) => `user:${index}`)

let next = 0
async function decisionsPerSecond(forMs: number): Promise<number> {
  const start = performance.now()
  let allowed = 0
  while (performance.now() - start < forMs) {
    for (let i = 0; i < BATCH; i++) {
      next = (next + 7919) % keys.length
      if (limiter.take(keys[next] as string).allowed) allowed += 1
    }
    await setImmediate()
  }
  return (1000 * allowed) / (performance.now() - start)
}

await decisionsPerSecond(WARM_UP_MS)
const speed = await decisionsPerSecond(MEASURED_MS)
if ('peers' in store && store.peers === 0) throw new Error('the node was not gossiping')
console.log(speed)
await store.close()

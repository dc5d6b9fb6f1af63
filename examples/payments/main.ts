// 500 payments, created at once, reach a provider that allows 100 a second at an even 80.
//
//   npx tsx examples/payments/main.ts                                     one process
//   REDIS_URL=redis://127.0.0.1:6379 npx tsx examples/payments/main.ts    four processes
import { fork } from 'node:child_process'
import { once } from 'node:events'
import { startProvider } from './provider.js'

const PAYMENTS = 500
const processes = process.env.REDIS_URL === undefined ? 1 : 4

const provider = await startProvider()
const workers = Array.from({ length: processes }, () =>
  fork(new URL('worker.ts', import.meta.url), [provider.port, PAYMENTS / processes].map(String)),
)
for (const worker of workers) {
  worker.on('exit', (code) => {
    if (code === 0) return
    for (const other of workers) other.kill()
    process.exit(1)
  })
}
await Promise.all(workers.map((worker) => once(worker, 'message')))
const warmUps = provider.accepted.length
for (const worker of workers) worker.send('go')
await Promise.all(workers.map((worker) => once(worker, 'exit')))
provider.close()

const times = provider.accepted.slice(warmUps).map(({ at }) => at)
const seconds = (Math.max(...times) - Math.min(...times)) / 1000
const perSecond = Number(((times.length - 1) / seconds).toFixed(1))
const refused = provider.refused.length
console.log(JSON.stringify({ processes, payments: times.length, refused, perSecond }))

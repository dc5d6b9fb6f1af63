// A free user's script makes 200 streaming calls at once, and cannot spend over 50,000 tokens.
//
//   npx tsx examples/llm/main.ts                                     one process
//   REDIS_URL=redis://127.0.0.1:6379 npx tsx examples/llm/main.ts    four processes
import { fork } from 'node:child_process'
import { randomUUID } from 'node:crypto'
import { once } from 'node:events'
import { startProvider } from './provider.js'

const CALLS = 200
const processes = process.env.REDIS_URL === undefined ? 1 : 4

// The model would go on for longer than any cap allows.
const provider = await startProvider({ answerTokens: 100_000 })
const args = [`${provider.url}/v1`, randomUUID(), String(CALLS / processes)]
const workers = Array.from({ length: processes }, () =>
  fork(new URL('worker.ts', import.meta.url), args).on('exit', (code) => {
    if (code === 0) return
    for (const other of workers) other.kill()
    process.exit(1)
  }),
)

/** Waits for a message from every worker, and then lets them all go on. */
async function reports(): Promise<{ answered: number; charged: number }[]> {
  const messages = await Promise.all(workers.map((worker) => once(worker, 'message')))
  for (const worker of workers) worker.send('go')
  return messages.flat().filter(Boolean)
}

await reports()
const answered = (await reports()).reduce((sum, it) => sum + it.answered, 0)
const charged = (await reports())[0]?.charged
provider.close()

const refused = CALLS - answered
console.log(JSON.stringify({ processes, answered, refused, billed: provider.billed(), charged }))

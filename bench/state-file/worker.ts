// Fills a store, then times a save in the background, a save at shutdown, and a load.
import fs from 'node:fs'
import os from 'node:os'
import path from 'node:path'
import { monitorEventLoopDelay } from 'node:perf_hooks'
import { setTimeout } from 'node:timers/promises'
import { createLimiter, memoryStore } from 'headgate'

const [limits = '', keys = ''] = process.argv.slice(2)
const folder = fs.mkdtempSync(path.join(os.tmpdir(), 'headgate-bench-'))
const stateFile = path.join(folder, 'state')

async function timed(work: () => unknown): Promise<number> {
  const start = performance.now()
  await work()
  return performance.now() - start
}

const store = memoryStore({ stateFile, saveEvery: '1d' })
const limiter = createLimiter({ name: 'api', limits, store })
for (let key = 0; key < Number(keys); key++) limiter.take(key)
globalThis.gc?.()

const delays = monitorEventLoopDelay({ resolution: 1 })
delays.enable()
await setTimeout(10)
const saveMs = await timed(() => store.save())
delays.disable()

limiter.take(0)
const closeMs = await timed(() => store.close())
const loadMs = await timed(() => {
  const loaded = memoryStore({ stateFile })
  loaded.close()
  if (loaded.size !== Number(keys)) throw new Error(`loaded ${loaded.size} of ${keys} keys`)
})
const megabytes = fs.statSync(stateFile).size / 1e6
fs.rmSync(folder, { recursive: true })
console.log(JSON.stringify([megabytes, saveMs, delays.max / 1e6, closeMs, loadMs]))

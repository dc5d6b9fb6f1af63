// Keeps one contender connected, and makes decisions for as long as each message asks.
import { createContender } from './contenders.js'

export interface Run {
  keys: number
  inFlight: number
  /** It stops at whichever of the two comes first. */
  ms: number
  decisions: number
}

export interface Result {
  /** Only those that Redis made. */
  decisions: number
  seconds: number
}

const [name = '', url = '', limits] = process.argv.slice(2)
const { decide, isCounted } = await createContender(name, url, Number(limits))
/** A prime, so that every key comes up once in scattered order before any comes up again. */
const STRIDE = 7919
let key = 0

async function run({ keys, inFlight, ms, decisions: most }: Run): Promise<Result> {
  let left = most
  let decisions = 0
  const timer = setTimeout(() => {
    left = 0
  }, ms)
  async function caller(): Promise<void> {
    while (left-- > 0) {
      key = (key + STRIDE) % keys
      if (isCounted(await decide(`user:${key}`))) decisions += 1
    }
  }
  const start = performance.now()
  await Promise.all(Array.from({ length: inFlight }, caller))
  clearTimeout(timer)
  return { decisions, seconds: (performance.now() - start) / 1000 }
}

process.on('message', async (message: Run) => process.send?.(await run(message)))
process.on('disconnect', () => process.exit())
process.send?.('ready')

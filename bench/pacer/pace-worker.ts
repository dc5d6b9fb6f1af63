// Offers one contender 500 jobs at once, and prints when each started.
import { CONTENDERS, type Schedule } from './contenders.js'

const JOBS = 500
const STALL_AT_MS = 2000

const [name = '', stallMs] = process.argv.slice(2)
const schedule = CONTENDERS[name]?.(80) as Schedule
const starts: number[] = []

setTimeout(
  () => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, Number(stallMs)),
  STALL_AT_MS,
)
const job = async (): Promise<void> => void starts.push(performance.now())
await Promise.all(Array.from({ length: JOBS }, () => schedule(job)))
console.log(JSON.stringify(starts))

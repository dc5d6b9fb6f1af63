// How evenly jobs start, beside other pacers; what a backlog costs; and a fleet against a provider.
import { startRedis } from '../../scripts/redis-server.js'
import type { BacklogCost } from '../pacer/backlog-worker.js'
import { CONTENDERS } from '../pacer/contenders.js'
import { mostWithin, overallRate } from '../pacer/evenness.js'
import { inProcess, median, ROUNDS } from '../support/measure.js'
import { figure, printTable } from '../support/report.js'

const worker = (name: string): URL => new URL(`../pacer/${name}-worker.ts`, import.meta.url)

async function evenness(stallMs: number): Promise<void> {
  const names = Object.keys(CONTENDERS)
  const rounds: number[][][] = []
  // The workers sleep nearly all the time, so they run side by side and meet the same noise.
  for (let round = 0; round < ROUNDS; round++) {
    rounds.push(
      await Promise.all(names.map((name) => inProcess<number[]>(worker('pace'), name, stallMs))),
    )
  }
  const rows = names.map((name, index) => {
    const runs = rounds.map((round) => round[index] as number[])
    const worst = (ms: number): string => String(Math.max(...runs.map((it) => mostWithin(it, ms))))
    return [name, worst(1000), worst(100), figure(median(runs.map(overallRate)))]
  })
  const title = `500 jobs at 80 a second, ${stallMs > 0 ? `with a ${stallMs} ms stall` : 'undisturbed'}`
  printTable(title, ['', 'worst second', 'worst 100 ms', 'jobs a second'], rows)
}

async function backlog(): Promise<void> {
  const rows: string[][] = []
  for (const jobs of [100_000, 1_000_000]) {
    const { queueNs, runNs, bytes } = await inProcess<BacklogCost>(worker('backlog'), jobs)
    rows.push([jobs, queueNs, runNs, bytes].map(figure))
  }
  printTable('A backlog, for each job', ['jobs', 'ns to queue', 'ns to run', 'bytes'], rows)
}

async function fleet(): Promise<void> {
  const redis = await startRedis()
  process.env.REDIS_URL = redis.url
  try {
    const example = new URL('../../examples/payments/main.ts', import.meta.url)
    const result = await inProcess<Record<string, number>>(example)
    const rows = [Object.values(result).map(figure)]
    printTable('The Stripe SDK, through Redis', ['processes', 'payments', '429s', 'a second'], rows)
  } finally {
    delete process.env.REDIS_URL
    await redis.stop()
  }
}

export async function run(): Promise<void> {
  await evenness(0)
  await evenness(600)
  await backlog()
  await fleet()
}

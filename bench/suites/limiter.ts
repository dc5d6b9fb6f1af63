// Every path through the library. `ONLY=bucket` picks the cases whose name has that word.
import { startRedis } from '../../scripts/redis-server.js'
import { CASES } from '../limiter/cases.js'
import { inProcess } from '../support/measure.js'
import { figure, printTable } from '../support/report.js'

const WORKER = new URL('../limiter/worker.ts', import.meta.url)
const LOG_WORKER = new URL('../limiter/log-worker.ts', import.meta.url)

export async function run(): Promise<void> {
  const wanted = new RegExp(process.env.ONLY ?? '', 'i')
  const redis = await startRedis()
  const stores = [[], [redis.url]]
  try {
    const rows: string[][] = []
    for (const name of Object.keys(CASES).filter((it) => wanted.test(it))) {
      const row = [name]
      for (const store of stores) {
        for (const outcome of ['allowed', 'refused']) {
          await redis.command('FLUSHALL')
          row.push(figure(await inProcess(WORKER, name, outcome, ...store)))
        }
      }
      rows.push(row)
    }
    const header = ['', 'memory, allowed', 'refused', 'Redis, allowed', 'refused']
    printTable('The limiter: ns a call', header, rows)

    const logRows: string[][] = []
    for (const size of wanted.test('full log') ? [100, 100_000] : []) {
      const row = [figure(size)]
      for (const store of stores) row.push(figure(await inProcess(LOG_WORKER, size, ...store)))
      logRows.push(row)
    }
    printTable('A full log, one call at a time: ns a call', ['entries', 'memory', 'Redis'], logRows)
  } finally {
    await redis.stop()
  }
}

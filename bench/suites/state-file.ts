import { inProcess, interleave, median } from '../support/measure.js'
import { figure, printTable } from '../support/report.js'

const KEYS = 2_000_000
const LIMITS: Record<string, string> = { counters: '1000/day', logs: '10/day' }
const COLUMNS = ['file, MB', 'save, ms', 'its longest pause, ms', 'shutdown, ms', 'load, ms']

export async function run(): Promise<void> {
  const worker = new URL('../state-file/worker.ts', import.meta.url)
  const measure = (name: string): Promise<number[]> => inProcess(worker, `${LIMITS[name]}`, KEYS)
  const samples = await interleave(Object.keys(LIMITS), measure)
  const rows = [...samples].map(([name, rounds]) => {
    const medians = COLUMNS.map((_, column) => median(rounds.map((it) => it[column] as number)))
    return [name, ...medians.map(figure)]
  })
  printTable(`State file, ${figure(KEYS)} keys`, ['', ...COLUMNS], rows)
}

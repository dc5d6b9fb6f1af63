// The CPU that a limiter adds to a request, beside each framework's usual limiter. With Redis it
// is that of the Node process alone. `ONLY="hono memory"` picks the cases that have those words.
import { startRedis } from '../../scripts/redis-server.js'
import { inProcess, median, medianRatio } from '../support/measure.js'
import { figure, printTable } from '../support/report.js'

type Results = [name: string, samples: number[]][]

const FRAMEWORKS = ['express', 'fastify', 'hono', 'koa', 'nest']
const CASES = ['memory allowed', 'memory refused', 'redis allowed', 'redis refused']
const WORKER = new URL('../adapters/worker.ts', import.meta.url)

function isWanted(title: string): boolean {
  return (process.env.ONLY ?? '').split(' ').every((word) => new RegExp(word).test(title))
}

function rowsOf(title: string, [first, ...others]: Results): string[][] {
  const bare = first?.[1] ?? []
  const added = others.map(([name, samples]) => {
    return { name, micros: median(samples.map((it, index) => it - (bare[index] as number))) }
  })
  const peer = added.at(-1)?.micros as number
  return added.map(({ name, micros }, index) => [
    index === 0 ? `${title} (${figure(median(bare))} µs bare)` : '',
    name,
    micros.toFixed(1),
    index === added.length - 1 ? '' : `${Math.round((100 * micros) / peer)}%`,
  ])
}

async function compareAdapters(): Promise<void> {
  const redis = await startRedis()
  try {
    for (const framework of FRAMEWORKS) {
      const rows: string[][] = []
      for (const title of CASES.filter((it) => isWanted(`${framework} ${it}`))) {
        const [store, outcome = ''] = title.split(' ')
        await redis.command('FLUSHALL')
        const url = store === 'redis' ? [redis.url] : []
        rows.push(...rowsOf(title, await inProcess<Results>(WORKER, framework, outcome, ...url)))
      }
      const header = ['', '', 'µs added', "of the peer's"]
      if (rows.length > 0) printTable(`CPU for each request on ${framework}`, header, rows)
    }
  } finally {
    await redis.stop()
  }
}

async function compareSizes(): Promise<void> {
  const results = await inProcess<Results>(new URL('../adapters/matching.ts', import.meta.url))
  const smallest = results[0]?.[1] ?? []
  const rows = results.map(([name, samples]) => {
    return [name, figure(median(samples)), `${medianRatio(samples, smallest).toFixed(2)}x`]
  })
  printTable('A decision as the policy grows', ['', 'ns', 'time'], rows)
}

export async function run(): Promise<void> {
  await compareAdapters()
  if (isWanted('matching')) await compareSizes()
}

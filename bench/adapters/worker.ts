// Measures one framework's servers in turns of a few milliseconds, so that all meet the same noise.
// The suite takes the median of each cycle's differences, which leaves out rare collector pauses.
import { ROUNDS } from '../support/measure.js'
import { BARE, type Contenders } from './contender.js'
import { Load } from './load.js'

const TURN = 128
const WARM_UP_REQUESTS = 20_000
const MEASURE_MS = ROUNDS * 500
const REFUSING_LIMIT = 25

const [framework, outcome, redisUrl] = process.argv.slice(2)
const isRefusing = outcome === 'refused'
const { contenders }: { contenders: Contenders } = await import(`./frameworks/${framework}.js`)
const servers = await contenders({ limit: isRefusing ? REFUSING_LIMIT : 1e9, isRefusing, redisUrl })
const loads = Object.entries(servers).map(([name, server]) => {
  return { name, load: new Load(server, isRefusing ? 100 : 5000), samples: [] as number[] }
})

for (const { name, load } of loads) {
  await load.run(WARM_UP_REQUESTS)
  const hasHeaders = /ratelimit-remaining|retry-after/i.test(load.lastHead)
  if (hasHeaders === (name === BARE)) throw new Error(`${name} answered ${load.lastHead}`)
}

const deadline = performance.now() + MEASURE_MS
for (let cycle = 0; performance.now() < deadline; cycle++) {
  for (let turn = 0; turn < loads.length; turn++) {
    const { name, load, samples } = loads[(cycle + turn) % loads.length] as (typeof loads)[0]
    const { micros, statuses } = await load.run(TURN)
    if (statuses !== (isRefusing ? '429' : '200')) throw new Error(`${name} answered ${statuses}`)
    samples.push(micros)
  }
}

console.log(JSON.stringify(loads.map(({ name, samples }) => [name, samples])))
process.exit()

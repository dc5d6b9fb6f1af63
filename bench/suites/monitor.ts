// What monitoring costs the gateway: the same policy with `monitor: false`, and with everything on.
import { fileURLToPath } from 'node:url'
import { load, type Server, startBackend, startPolicy } from '../gateway/programs.js'
import { interleave, median, medianRatio, type Samples } from '../support/measure.js'
import { figure, printTable } from '../support/report.js'

const WARM_UP_SECONDS = 3
/** Short turns, so that both sides meet the same spells of a noisy machine. */
const SECONDS = 1
/** Two processes of one program can differ by more than the monitor costs, so several are tried. */
const PAIRS = 5
const MANY_ADDRESSES = fileURLToPath(new URL('../monitor/addresses.lua', import.meta.url))

interface Workload {
  limits: string
  script?: string
  isRefused?: boolean
}

const WORKLOADS: Record<string, Workload> = {
  'All allowed and proxied': { limits: '1000000000/hour' },
  'All refused, one address': { limits: '0/hour', isRefused: true },
  'All refused, each from a new subnet': {
    limits: '0/hour',
    script: MANY_ADDRESSES,
    isRefused: true,
  },
}

async function measurePair(upstream: string, workload: Workload): Promise<Samples> {
  const { limits, script, isRefused } = workload
  const monitors = {
    off: false,
    on: { listen: 0, subnets: {}, alerts: { to: { webhook: upstream } } },
  }
  const gateways = new Map<string, Server>()
  try {
    for (const [name, monitor] of Object.entries(monitors)) {
      const rules = [{ name: 'api', limits }]
      const gateway = await startPolicy({ upstream, trustProxy: 'loopback', rules, monitor })
      gateways.set(name, gateway)
      await load(gateway.url, WARM_UP_SECONDS, script, isRefused)
    }
    return await interleave([...gateways.keys()], (name) =>
      load((gateways.get(name) as Server).url, SECONDS, script, isRefused),
    )
  } finally {
    await Promise.all([...gateways.values()].map((it) => it.stop()))
  }
}

async function compare(upstream: string, workload: Workload): Promise<string[]> {
  const off: number[] = []
  const on: number[] = []
  for (let pair = 0; pair < PAIRS; pair++) {
    const samples = await measurePair(upstream, workload)
    off.push(...(samples.get('off') ?? []))
    on.push(...(samples.get('on') ?? []))
  }
  return [figure(median(off)), figure(median(on)), `${(100 * medianRatio(on, off)).toFixed(1)}%`]
}

export async function run(): Promise<void> {
  const backend = await startBackend()
  try {
    const rows: string[][] = []
    for (const [title, workload] of Object.entries(WORKLOADS)) {
      rows.push([title, ...(await compare(backend.url, workload))])
    }
    const header = ['', 'monitor off', 'monitor on', 'kept']
    printTable('Gateway with monitoring: requests/s over 64 connections', header, rows)
  } finally {
    await backend.stop()
  }
}

// What gossip costs a decision, and how much a fleet of five admits beyond a limit.
import { randomUUID } from 'node:crypto'
import { setTimeout as sleep } from 'node:timers/promises'
import { createLimiter, memoryStore } from 'headgate'
import { type NodeProcess, startNodeProcess } from '../gossip/fleet.js'
import { inProcess, interleave } from '../support/measure.js'
import { figure, printComparison, printTable } from '../support/report.js'

const secret = randomUUID()
const listen = '127.0.0.1:0'
const NODES = 5
const MINUTE_MS = 60_000
const LIMITS = [100, 1000, 10_000]
const addressOf = ({ port }: NodeProcess): string => `127.0.0.1:${port}`

async function speed(keys: number): Promise<void> {
  const worker = new URL('../gossip/decide-worker.ts', import.meta.url)
  const peer = await startNodeProcess({ listen, secret })
  const samples = await interleave(['gossip', 'memory'], (kind) =>
    inProcess<number>(worker, kind, keys, addressOf(peer), secret),
  ).finally(peer.kill)
  const title = `Decisions on ${figure(keys)} keys, gossiping with another process`
  printComparison(title, 'decisions a second', 'higher', samples)
}

async function startFleet(): Promise<NodeProcess[]> {
  const nodes: NodeProcess[] = []
  while (nodes.length < NODES) {
    nodes.push(await startNodeProcess({ listen, peers: nodes.map(addressOf), secret }))
  }
  return nodes
}

const sum = (values: number[]): number => values.reduce((a, b) => a + b, 0)

/** Sends ten times the limit in a minute, to each node in turn and to one exact store. */
async function spread(nodes: NodeProcess[], limit: number): Promise<string[]> {
  const limits = `${limit}/min`
  const exact = createLimiter({ name: 'exact', limits, store: memoryStore() })
  const answers: Promise<number>[] = []
  let exactlyAllowed = 0
  const start = performance.now()
  for (let sent = 0; sent < 10 * limit; sent++) {
    const wait = start + (sent * MINUTE_MS) / (10 * limit) - performance.now()
    if (wait >= 1) await sleep(wait)
    answers.push((nodes[sent % NODES] as NodeProcess).take(limits, `spread-${limit}`))
    if (exact.take('client').allowed) exactlyAllowed += 1
  }
  return row(`${limits}, ten times that over a minute`, exactlyAllowed, await Promise.all(answers))
}

function row(traffic: string, exact: number, answers: number[]): string[] {
  const excess = (100 * (sum(answers) - exact)) / exact
  return [traffic, String(exact), String(sum(answers)), `${excess.toFixed(1)}%`]
}

async function overAdmission(): Promise<void> {
  const nodes = await startFleet()
  try {
    const rows = await Promise.all(LIMITS.map((limit) => spread(nodes, limit)))
    const burst = await Promise.all(nodes.map((node) => node.take('100/min', 'burst', 200)))
    rows.push(row('100/min, ten times that at once', 100, burst))
    printTable('One client over five nodes', ['', 'exact store', 'gossip', 'excess'], rows)
  } finally {
    await Promise.all(nodes.map((node) => node.kill()))
  }
}

export async function run(): Promise<void> {
  await speed(10_000)
  await overAdmission()
}

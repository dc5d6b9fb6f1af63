// Two gateways under mixed load while Redis is frozen, killed and restarted, the policy is edited
// and clients leave. `npm run soak -- MINUTES` exits with 1 if any check fails.
import { once } from 'node:events'
import fs from 'node:fs'
import os from 'node:os'
import path from 'node:path'
import { setTimeout } from 'node:timers/promises'
import { median } from '../../bench/support/measure.js'
import { startRedis } from '../redis-server.js'
import { LEASE_MS, LIMIT, policyText, SLOTS, startBackend, startGateway, WINDOW_MS } from './rig.js'
import { Traffic } from './traffic.js'

/** A gateway may take this long to notice that Redis is back. */
const RECOVERY_MS = 2000
const MOST_GROWTH = 1.15

interface Outage {
  from: number
  to: number
  /** A restarted Redis has forgotten its counts. */
  losesCounts: boolean
}

const end = Date.now() + Number(process.argv[2] ?? 10) * 60_000
const redis = await startRedis()
const backend = await startBackend()
const folder = fs.mkdtempSync(path.join(os.tmpdir(), 'headgate-soak-'))
const file = path.join(folder, 'headgate.yaml')
fs.writeFileSync(file, policyText(backend, redis.url, 0))
const gateways = [await startGateway(file), await startGateway(file)]
const traffic = new Traffic(gateways.map((it) => it.port))
const outages: Outage[] = []
const memory: number[] = []

async function every(ms: number, act: (round: number) => unknown): Promise<void> {
  for (let round = 1; Date.now() + ms < end; round++) {
    await setTimeout(ms)
    await act(round)
  }
}

async function disturbRedis(round: number): Promise<void> {
  const from = Date.now()
  const losesCounts = round % 2 === 0
  await (losesCounts ? redis.kill() : redis.freeze())
  await setTimeout(500 + Math.random() * 4000)
  await (losesCounts ? redis.restart() : redis.thaw())
  outages.push({ from, to: Date.now() + RECOVERY_MS, losesCounts })
}

function editPolicy(round: number): void {
  fs.writeFileSync(file, policyText(backend, redis.url, round) + (round % 3 ? '' : '  - {{{'))
}

/** One limit; one more for each gateway during an outage; and one more if Redis forgot. */
function mostAllowed(windowEnd: number): number {
  const outage = outages.find((it) => it.from < windowEnd && it.to > windowEnd - WINDOW_MS)
  return outage === undefined ? LIMIT : LIMIT * (1 + gateways.length + Number(outage.losesCounts))
}

let hasFailed = false
function check(name: string, holds: boolean, detail: unknown): void {
  hasFailed ||= !holds
  console.log(`${holds ? 'ok    ' : 'FAILED'} ${name}: ${JSON.stringify(detail)}`)
}

function checkAdmissions(): void {
  const windows = Array.from(traffic.admitted, ([second, byClient]) => {
    return { most: Math.max(...byClient.values()), bound: mostAllowed(second * 1000) }
  })
  const calm = windows.filter((it) => it.bound === LIMIT).map((it) => it.most)
  const disturbed = windows.filter((it) => it.bound > LIMIT).map((it) => it.most)
  const isExact = Math.max(...calm) === LIMIT
  check('exact in calm windows', isExact, { windows: calm.length, most: Math.max(...calm) })
  const isBounded = disturbed.length > 0 && windows.every((it) => it.most <= it.bound)
  check('bounded in outages', isBounded, { outages: outages.length, most: Math.max(...disturbed) })
}

async function checkSlots(): Promise<void> {
  // A release that was lost in an outage frees its slot when the lease runs out.
  await setTimeout(RECOVERY_MS + LEASE_MS)
  const call = (): Promise<string> => traffic.send({ path: '/slow', client: '192.0.2.1' })
  const statuses = await Promise.all(Array.from({ length: SLOTS + 2 }, call))
  const free = statuses.filter((it) => it === '200').length
  check('every slot is free again', free === SLOTS, { free })
}

function checkMemory(): void {
  const quarter = Math.floor(memory.length / 4)
  const earlyMb = Math.round(median(memory.slice(quarter, 2 * quarter)))
  const lateMb = Math.round(median(memory.slice(-quarter)))
  check('memory is level', lateMb <= earlyMb * MOST_GROWTH, { earlyMb, lateMb })
}

await Promise.all([
  traffic.runUntil(end),
  every(3 * WINDOW_MS, disturbRedis),
  every(4000, editPolicy),
  every(2000, () => memory.push(Math.max(...gateways.map((it) => it.residentMb())))),
])

const isExpected = [...traffic.outcomes.keys()].every((it) => ['200', '429', 'left'].includes(it))
check('no hung or failed request', isExpected, Object.fromEntries(traffic.outcomes))
const logs = gateways.map((it) => it.logged)
check(
  'edits were taken and refused',
  logs.every((it) => it.reloads && it.keptPolicy),
  logs,
)
checkAdmissions()
await checkSlots()
checkMemory()
const codes = await Promise.all(
  gateways.map(async ({ child }) => (child.kill() ? (await once(child, 'exit'))[0] : 'crashed')),
)
check(
  'no crash, and a clean stop',
  codes.every((it) => it === 0),
  codes,
)

await redis.stop()
fs.rmSync(folder, { recursive: true })
process.exit(hasFailed ? 1 : 0)

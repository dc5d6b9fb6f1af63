// The gateway's features, each beside a plain rule. The monitor is on, as it is by default.
import { createHash } from 'node:crypto'
import fs from 'node:fs'
import os from 'node:os'
import path from 'node:path'
import { SignJWT } from 'jose'
import { freePort, waitForPort } from '../../scripts/ports.js'
import { startRedis } from '../../scripts/redis-server.js'
import { load, startBackend, startPolicy } from '../gateway/programs.js'
import { median, ROUNDS } from '../support/measure.js'
import { figure, printTable } from '../support/report.js'

interface Path {
  policy: object
  /** A script for wrk. */
  script?: string
  /** Set to call the decision endpoints, and not the proxy. */
  port?: number
}

const API = { name: 'api', limits: '1000000000/min' }
const BY_USER = [{ ...API, by: 'user' }]
const SECRET = 'a secret of more than thirty-two characters'
const WARM_UP_SECONDS = 2

const header = (name: string, value: string): string => `wrk.headers["${name}"] = "${value}"\n`

/** Requests are made beforehand, so that wrk does no more work than for a fixed one. */
function fromClients(format: string, count: number): string {
  return `local all, n = {}, 0
    function init()
      for i = 1, ${count} do
        local client = string.format("${format}", math.floor(i / 256), i % 256)
        all[i] = wrk.format(nil, nil, { ["X-Forwarded-For"] = client })
      end
    end
    function request() n = n % #all + 1 return all[n] end`
}

function writeKeys(folder: string, count: number): string {
  const hashOf = (key: string): string => createHash('sha256').update(key).digest('hex')
  const entries = Array.from({ length: count }, (_, n) => ({ hash: `sha256:${hashOf(`key${n}`)}` }))
  const file = path.join(folder, 'keys.json')
  fs.writeFileSync(file, JSON.stringify(entries))
  return file
}

async function pathsOf(folder: string, redisUrl: string): Promise<Record<string, Path>> {
  const signer = new SignJWT({ sub: 'ann' }).setProtectedHeader({ alg: 'HS256' })
  const token = await signer.setExpirationTime('1h').sign(new TextEncoder().encode(SECRET))
  const routes = Array.from({ length: 1000 }, (_, n) => {
    return { ...API, name: `rule ${n}`, match: n === 0 ? '/items/:id' : `/other${n}/:id` }
  })
  const port = await freePort()
  const decisions = { decisions: { listen: port } }
  return {
    'One rule': { policy: {} },
    '1,000 rules': { policy: { rules: routes } },
    'A concurrency limit': { policy: { rules: [{ name: 'api', limits: { concurrent: 1000 } }] } },
    '50,000 IPv4 clients behind a proxy': {
      policy: { trustProxy: 'loopback' },
      script: fromClients('198.18.%d.%d', 50_000),
    },
    '50,000 IPv6 clients behind a proxy': {
      policy: { trustProxy: 'loopback' },
      script: fromClients('2001:db8:%x:%x00:a1b2:c3d4:e5f6:789a', 50_000),
    },
    'A JWT': {
      policy: { identity: { jwt: { secret: SECRET } }, rules: BY_USER },
      script: header('Authorization', `Bearer ${token}`),
    },
    'One of 10,000 API keys': {
      policy: { identity: { apiKeys: { file: writeKeys(folder, 10_000) } }, rules: BY_USER },
      script: header('X-API-Key', 'key7'),
    },
    'On Redis': { policy: { store: redisUrl } },
    'Forward-auth': {
      policy: decisions,
      port,
      script: [
        'wrk.path = "/v1/auth"\n',
        header('X-Forwarded-Method', 'GET'),
        header('X-Forwarded-Uri', '/items/1'),
        header('X-Forwarded-For', '198.18.0.1'),
      ].join(''),
    },
    'The JSON API': {
      policy: decisions,
      port,
      script: `wrk.path, wrk.method, wrk.body = "/v1/take", "POST", '{"rule":"api","key":"ann"}'`,
    },
  }
}

async function measure(upstream: string, folder: string, given: Path): Promise<number> {
  const gateway = await startPolicy({ upstream, rules: [API], ...given.policy })
  try {
    if (given.port !== undefined) await waitForPort(given.port)
    const url = given.port === undefined ? gateway.url : `http://127.0.0.1:${given.port}`
    const script = path.join(folder, 'script.lua')
    fs.writeFileSync(script, given.script ?? '')
    await load(url, WARM_UP_SECONDS, script)
    const samples: number[] = []
    for (let round = 0; round < ROUNDS; round++) samples.push(await load(url, 1, script))
    return median(samples)
  } finally {
    await gateway.stop()
  }
}

export async function run(): Promise<void> {
  const folder = fs.mkdtempSync(path.join(os.tmpdir(), 'headgate-bench-'))
  const [backend, redis] = [await startBackend(), await startRedis()]
  try {
    const rows: string[][] = []
    for (const [name, given] of Object.entries(await pathsOf(folder, redis.url))) {
      rows.push([name, figure(await measure(backend.url, folder, given))])
    }
    printTable("The gateway's paths, 64 connections", ['', 'requests/s'], rows)
  } finally {
    await Promise.all([backend.stop(), redis.stop()])
    fs.rmSync(folder, { recursive: true })
  }
}

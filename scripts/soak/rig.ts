// The servers under test: a backend, and gateways in front of it.
import { type ChildProcess, execFileSync, spawn } from 'node:child_process'
import { once } from 'node:events'
import http from 'node:http'
import type { AddressInfo } from 'node:net'
import { freePort, waitForPort } from '../ports.js'

export const LIMIT = 50
export const WINDOW_MS = 5000
export const SLOTS = 4
export const LEASE_MS = 3000

/** `edition` changes a number, so that each reload has something to apply. */
export function policyText(upstream: string, redis: string, edition: number): string {
  return `
upstream: ${upstream}
store: ${redis}
trustProxy: loopback
timeouts: { drain: 5s }
rules:
  - name: counted
    match: /counted
    limits: { algorithm: fixed-window, limit: ${LIMIT}, window: ${WINDOW_MS} }
  - name: slow
    match: /slow
    limits: { concurrent: ${SLOTS}, lease: ${LEASE_MS}, per: global }
  - name: mixed
    match: [/stream, /upload, /churn]
    limits: [10/s, ${500 + (edition % 2)}/min, { concurrent: 50, lease: ${LEASE_MS} }]
  - name: paced
    match: /paced
    limits: { algorithm: leaky-bucket, limit: 20, window: 1s, queue: 10 }
  - { name: abuse, match: /abuse, limits: 5/s, ban: { after: 20, for: 2s, max: 8s } }
`
}

function answer(request: http.IncomingMessage, response: http.ServerResponse): void {
  if (request.url === '/stream') {
    const ticks = setInterval(() => response.write('data: tick\n\n'), 20)
    const end = setTimeout(() => response.end(), 300)
    response.on('close', () => clearTimeout(end)).on('close', () => clearInterval(ticks))
    response.on('error', () => response.destroy())
  } else if (request.url === '/slow') {
    setTimeout(() => response.end('slow'), 200)
  } else {
    request.resume().on('end', () => response.end('ok'))
  }
}

export async function startBackend(): Promise<string> {
  const server = http.createServer({ keepAliveTimeout: 60_000 }, answer).listen(0, '127.0.0.1')
  await once(server, 'listening')
  return `http://127.0.0.1:${(server.address() as AddressInfo).port}`
}

export interface Gateway {
  port: number
  child: ChildProcess
  /** How many lines of its log matched each of `WATCHED_LINES`. */
  logged: Record<keyof typeof WATCHED_LINES, number>
  residentMb(): number
}

const WATCHED_LINES = { reloads: /"reloaded /g, keptPolicy: /kept the running policy/g }

export async function startGateway(file: string): Promise<Gateway> {
  const port = await freePort()
  const args = ['dist/esm/cli/main.js', 'serve', file, '--listen', `127.0.0.1:${port}`]
  const child = spawn(process.execPath, args, { stdio: ['ignore', 'ignore', 'pipe'] })
  process.once('exit', () => child.kill('SIGKILL'))
  const logged = { reloads: 0, keptPolicy: 0 }
  child.stderr.setEncoding('utf8').on('data', (text: string) => {
    logged.reloads += text.match(WATCHED_LINES.reloads)?.length ?? 0
    logged.keptPolicy += text.match(WATCHED_LINES.keptPolicy)?.length ?? 0
    if (!text.startsWith('{')) process.stderr.write(text)
  })
  await waitForPort(port)
  const residentKb = (): string =>
    execFileSync('ps', ['-o', 'rss=', '-p', `${child.pid}`]).toString()
  return { port, child, logged, residentMb: (): number => Number(residentKb()) / 1024 }
}

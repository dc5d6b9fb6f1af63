// The servers that the gateway suite compares, and the load on them.
import { type ChildProcess, execFile, spawn } from 'node:child_process'
import { once } from 'node:events'
import fs from 'node:fs'
import os from 'node:os'
import path from 'node:path'
import { fileURLToPath } from 'node:url'
import { promisify } from 'node:util'
import { freePort, waitForPort } from '../../scripts/ports.js'
import { program } from '../../scripts/program-list.js'

export interface Server {
  url: string
  stop(): Promise<void>
}

/** Never reached, so that every request is counted, allowed and proxied. */
const LIMIT = 1_000_000_000
const COMMAND = fileURLToPath(new URL('../../dist/esm/cli/main.js', import.meta.url))
const FASTIFY = fileURLToPath(new URL('fastify.ts', import.meta.url))

async function start(launch: (port: number, folder: string) => ChildProcess): Promise<Server> {
  const port = await freePort()
  const folder = fs.mkdtempSync(path.join(os.tmpdir(), 'headgate-bench-'))
  const child = launch(port, folder)
  const exited = once(child, 'exit')
  await waitForPort(port)
  async function stop(): Promise<void> {
    child.kill('SIGKILL')
    await exited
    fs.rmSync(folder, { recursive: true })
  }
  return { url: `http://127.0.0.1:${port}`, stop }
}

function node(...args: string[]): ChildProcess {
  return spawn(process.execPath, args, { stdio: ['ignore', 'ignore', 'inherit'] })
}

function nginx(location: string, shared = ''): Promise<Server> {
  return start((port, folder) => {
    const temporary = ['client_body', 'proxy', 'fastcgi', 'uwsgi', 'scgi']
    const configuration = `daemon off; master_process off; pid nginx.pid; events {}
      http {
        access_log off; keepalive_requests 100000000; ${shared}
        ${temporary.map((it) => `${it}_temp_path ${it};`).join(' ')}
        server { listen 127.0.0.1:${port}; location / { ${location} } }
      }`
    fs.writeFileSync(path.join(folder, 'nginx.conf'), configuration)
    const args = ['-p', folder, '-c', 'nginx.conf', '-e', 'stderr']
    return spawn(program('nginx'), args, { stdio: 'inherit' })
  })
}

/** nginx, because it leaves the most CPU for the proxy in front of it. */
export function startBackend(): Promise<Server> {
  return nginx(`default_type application/json; return 200 '{"hello":"world"}';`)
}

/** Headgate with a policy file. It logs, as it would in earnest, to a file. */
export function startPolicy(policy: object): Promise<Server> {
  return start((port, folder) => {
    const file = path.join(folder, 'headgate.json')
    fs.writeFileSync(file, JSON.stringify({ ...policy, listen: port }))
    const log = fs.openSync(path.join(folder, 'log'), 'w')
    const env = { ...process.env, STATE_DIRECTORY: folder }
    return spawn(process.execPath, [COMMAND, 'serve', file], { env, stdio: ['ignore', log, log] })
  })
}

/** Each is one process with one limit for each client address. */
export const PROXIES: Record<string, (upstream: string) => Promise<Server>> = {
  Headgate: (upstream: string): Promise<Server> =>
    start((port) => {
      const flags = ['--listen', `${port}`, '--upstream', upstream, '--limit', `${LIMIT}/min`]
      return node(COMMAND, 'serve', ...flags)
    }),
  'Fastify with http-proxy and rate-limit': (upstream: string): Promise<Server> =>
    start((port) => node('--import', 'tsx', FASTIFY, `${port}`, upstream, `${LIMIT}`)),
  'nginx limit_req (the ceiling)': (upstream: string): Promise<Server> =>
    nginx(
      `limit_req zone=all burst=1000000 nodelay;
       proxy_pass http://backend; proxy_http_version 1.1; proxy_set_header Connection "";`,
      `limit_req_zone $binary_remote_addr zone=all:1m rate=10000000r/s;
       upstream backend {
         server ${new URL(upstream).host}; keepalive 128; keepalive_requests 100000000;
       }`,
    ),
}

/** Requests a second over 64 connections. Throws unless every one succeeded, or `isRefused`. */
export async function load(
  url: string,
  seconds: number,
  script?: string,
  isRefused = false,
): Promise<number> {
  const args = ['-t1', '-c64', `-d${seconds}s`, ...(script ? ['-s', script] : []), `${url}/items/1`]
  const { stdout } = await promisify(execFile)(program('wrk'), args)
  const sent = /(\d+) requests in/.exec(stdout)?.[1]
  const refused = /Non-2xx.*: (\d+)/.exec(stdout)?.[1]
  if (refused !== (isRefused ? sent : undefined) || stdout.includes('Socket errors')) {
    throw new Error(`unexpected answers:\n${stdout}`)
  }
  return Number(/Requests\/sec:\s*([\d.]+)/.exec(stdout)?.[1])
}

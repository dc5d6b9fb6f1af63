// A network namespace of the test's own, so that nft never touches the machine's rules.
import { execFileSync } from 'node:child_process'
import fs from 'node:fs'
import { launch } from '../support/gateway.js'

/** Loopback connects within the call, so a later connection proves a drop. */
const PROBE = `
const net = require('node:net'), { once } = require('node:events')
const [port, ...sources] = process.argv.slice(1)
const connect = (localAddress) =>
  net.connect({ port, localAddress, host: localAddress.includes(':') ? '::1' : '127.0.0.1' })
const server = net.createServer().listen(port, '::', async () => {
  const reached = []
  for (const source of sources) connect(source).on('connect', () => reached.push(source))
  for (let i = 0; i < 3; i++) await once(connect('127.0.0.1'), 'connect')
  console.log(JSON.stringify(sources.filter((it) => reached.includes(it))))
  process.exit()
})`

/** Resolves to the command that enters a new namespace, in which `addresses` are local. */
export async function namespace(ip: string, addresses: string[]) {
  const holder = launch('unshare', [
    '--map-root-user',
    '--net',
    'sh',
    '-c',
    'echo made; exec sleep 600',
  ])
  await holder.waitFor(/made/).catch((cause) => {
    const needs = 'root, or unprivileged user namespaces (see docs/firewall.md)'
    throw new Error(`nftables cannot be tested: a network namespace needs ${needs}`, { cause })
  })
  const { pid } = holder.child
  if (fs.readlinkSync(`/proc/${pid}/ns/net`) === fs.readlinkSync('/proc/self/ns/net')) {
    throw new Error('unshare did not make a network namespace')
  }
  const enter = ['nsenter', `--target=${pid}`, '--user', '--net', '--preserve-credentials']
  const run = (args: string[], input?: string) =>
    execFileSync(enter[0], [...enter.slice(1), ...args], { input, encoding: 'utf8' })

  const added = addresses.map((it) => `address add ${it} dev lo ${it.includes(':') ? 'nodad' : ''}`)
  run([ip, '-batch', '-'], ['link set lo up', ...added, ''].join('\n'))
  /** Those of the addresses that can connect to `port`. */
  const reaching = (port: number) =>
    JSON.parse(run([process.execPath, '-e', PROBE, String(port), ...addresses]))
  return { enter, run, reaching }
}

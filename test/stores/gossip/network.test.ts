import { execFile } from 'node:child_process'
import fs from 'node:fs'
import net from 'node:net'
import os from 'node:os'
import path from 'node:path'
import { promisify } from 'node:util'
import { describe, expect, it, onTestFinished, vi } from 'vitest'
import { createLimiter } from '../../../src/index.js'
import { type GossipStoreOptions, gossipStore } from '../../../src/stores/gossip/index.js'
import { manualClock } from '../../../src/testing/index.js'
import { relayTo } from './relay.js'

const PATIENT = { timeout: 40_000 }
const run = promisify(execFile)

async function start(options: Partial<GossipStoreOptions> = {}) {
  const warn = vi.fn()
  const defaults = {
    listen: '127.0.0.1:0',
    secret: 'shared',
    clock: manualClock(),
    logger: { warn },
  }
  const store = await gossipStore({ ...defaults, ...options })
  onTestFinished(() => store.close())
  const limiter = createLimiter({ name: 'api', limits: '10/min', store })
  const used = () => limiter.usage('alice').limits[0]?.used
  return { store, limiter, used, warn, address: `127.0.0.1:${store.port}` }
}

it('reaches nodes through others, and sends its last changes as it closes', async () => {
  const hub = await start()
  const left = await start({ peers: [`localhost:${hub.store.port}`], secret: 'shared\r\n' })
  const right = await start({ peers: hub.address })
  await expect.poll(() => [left.store.peers, right.store.peers], PATIENT).toEqual([2, 2])
  expect(left.store.digest('alice')).toBe(right.store.digest('alice'))
  left.limiter.take('alice', { cost: 10 })
  await left.store.close()
  await expect.poll(right.used, PATIENT).toBe(10)
  expect(right.limiter.take('alice').allowed).toBe(false)
})

it('admits only nodes with the secret, and tells a node that hears no peer', async () => {
  const member = await start()
  const [door, link] = [await relayTo(member.store.port), await relayTo(member.store.port)]
  const stranger = await start({ peers: [door.address], secret: 'other' })
  stranger.limiter.take('alice', { cost: 7 })
  member.limiter.take('alice', { cost: 2 })
  const junk = net.connect(member.store.port, '127.0.0.1').on('error', () => {})
  await new Promise((done) => junk.end('GET / HTTP/1.1\r\n'.repeat(100)).resume().on('close', done))

  const friend = await start({ peers: [link.address] })
  const events: string[] = []
  for (const name of ['degraded', 'recovered'] as const)
    friend.limiter.on(name, () => events.push(name))
  await expect.poll(friend.used, PATIENT).toBe(2)
  link.cut()
  // It takes no way round the relay, though it has been told the member's own address.
  await expect.poll(() => events.at(-1), PATIENT).toBe('degraded')
  link.heal()
  await expect.poll(() => events.at(-1), PATIENT).toBe('recovered')

  await expect
    .poll(() => stranger.warn.mock.calls.join(), PATIENT)
    .toMatch(/check the addresses and the secret/)
  expect([member.used(), stranger.used(), stranger.store.peers]).toEqual([2, 7, 0])
  expect(door.traffic.length).toBeGreaterThan(0)
  expect(Buffer.concat(link.traffic).toString()).not.toMatch(/alice|headgate|multistream/)
})

it('says so when its port is taken', async () => {
  const { address } = await start()
  await expect(start({ listen: address })).rejects.toThrow(
    `listen: cannot listen on ${address} (EADDRINUSE)`,
  )
})

it.each([
  [{ listen: '7946' }, /^listen: expected HOST:PORT/],
  [{ listen: '127.0.0.1:70000' }, /^listen: expected HOST:PORT/],
  [{ peers: ['127.0.0.1:1', 'http://127.0.0.1:1'] }, /^peers\[1\]: expected HOST:PORT/],
  [{ secret: undefined }, /^secret: expected some text/],
  [{ secret: 123456 }, /^secret: \D*$/],
  [{ interval: '1min' }, /^interval: expected at most 1 second/],
  [{ maxKeys: 0 }, /^maxKeys: /],
  [{ peer: [] }, /^peer: unknown option/],
])('refuses %o', async (options, message) => {
  await expect(start(options as never)).rejects.toThrow(message)
})

describe('the built package', () => {
  const script = (entry: string) =>
    `require(${JSON.stringify(entry)}).gossipStore({ listen: '127.0.0.1:0', secret: 's' })
      .then((store) => store.close().then(() => 'closed'), (error) => error.message).then(console.log)`

  it('starts from CommonJS, and lets the process end once closed', async () => {
    expect((await run(process.execPath, ['-e', script('headgate/gossip')])).stdout).toBe('closed\n')
  })

  it('names every package to install when libp2p is missing', async () => {
    const folder = fs.mkdtempSync(path.join(os.tmpdir(), 'headgate-'))
    onTestFinished(() => fs.rmSync(folder, { recursive: true }))
    fs.cpSync('dist/cjs', folder, { recursive: true })
    const { stdout } = await run(process.execPath, [
      '-e',
      script(path.join(folder, 'stores/gossip')),
    ])
    const named = stdout.replace('gossipStore needs libp2p: npm install ', '').trim().split(' ')
    const { peerDependencies } = JSON.parse(fs.readFileSync('package.json', 'utf8'))
    const declared = Object.entries<string>(peerDependencies)
      .filter(([name]) => /libp2p|multiaddr/.test(name))
      .map(([name, range]) => `${name}@${/\d+/.exec(range)}`)
    expect(named.sort()).toEqual(declared.sort())
  })
})

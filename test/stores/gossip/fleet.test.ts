import { expect, it, onTestFinished } from 'vitest'
import { type NodeProcess, startNodeProcess } from '../../../bench/gossip/fleet.js'
import { freePort } from '../../support/net.js'
import { relayTo } from './relay.js'

/** No window ends during the test. */
const LIMIT = '100/10y'

async function expectUsed(nodes: NodeProcess[], used: number) {
  const read = () => Promise.all(nodes.map((node) => node.used(LIMIT, 'k')))
  await expect.poll(read, { timeout: 60_000 }).toEqual(nodes.map(() => used))
}

it('five processes converge through a kill, a restart and a partition', async () => {
  const ports = await Promise.all(Array.from({ length: 5 }, freePort))
  const relays = await Promise.all(ports.map(relayTo))
  // Nodes 0 to 2 reach nodes 3 and 4 only through relays.
  const sideOf = (index: number) => index < 3
  async function start(own: number) {
    const peers = ports.map((port, index) =>
      sideOf(index) === sideOf(own) ? `127.0.0.1:${port}` : (relays[index]?.address as string),
    )
    const node = await startNodeProcess({ listen: `127.0.0.1:${ports[own]}`, peers, secret: 's' })
    onTestFinished(node.kill)
    return node
  }
  const [a, b, doomed, d, e] = await Promise.all([start(0), start(1), start(2), start(3), start(4)])

  for (const node of [a, b, doomed, d, e]) await node.take(LIMIT, 'k', 4)
  await expectUsed([a, b, doomed, d, e], 20)

  await doomed.kill()
  await a.take(LIMIT, 'k', 5)
  await expectUsed([a, b, d, e], 25)

  const c = await start(2)
  await c.take(LIMIT, 'k', 5)
  await expectUsed([a, b, c, d, e], 30)

  for (const relay of relays) relay.cut()
  expect([await a.take(LIMIT, 'k', 50), await e.take(LIMIT, 'k', 40)]).toEqual([50, 40])
  await expectUsed([a, b, c], 80)
  await expectUsed([d, e], 70)

  for (const relay of relays) relay.heal()
  await expectUsed([a, b, c, d, e], 120)
  expect(await Promise.all([a, b, c, d, e].map((node) => node.take(LIMIT, 'k')))).toEqual([
    0, 0, 0, 0, 0,
  ])
  expect(await Promise.all([a, b, c, d, e].map((node) => node.leave()))).toEqual([0, 0, 0, 0, 0])
}, 180_000)

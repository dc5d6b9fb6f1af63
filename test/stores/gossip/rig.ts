import { createLimiter, type Limits } from '../../../src/index.js'
import { LocalStore } from '../../../src/stores/gossip/local-store.js'
import { Replica } from '../../../src/stores/gossip/replica.js'
import { manualClock } from '../../../src/testing/index.js'

export const TICK_MS = 100

/** Real stores and replicas on a network that the test controls. Nodes on one `side` are linked. */
export function simulate(limits: Limits, maxKeys = 100_000) {
  const clock = manualClock()
  const nodes = new Set<{ side: number; replica: Replica }>()
  const sent: Uint8Array[] = []
  const inFlight: { to: { replica: Replica }; bytes: Uint8Array }[] = []
  const neighboursOf = (node) => [...nodes].filter((it) => it !== node && it.side === node.side)

  function start() {
    const store = new LocalStore('secret', maxKeys, clock)
    const replica = new Replica(store.ledger, clock, (bytes) => {
      sent.push(bytes)
      for (const to of neighboursOf(node)) inFlight.push({ to, bytes })
    })
    const limiter = createLimiter({ name: 'api', limits, store })
    const take = (key: string, times = 1) =>
      Array.from({ length: times }, () => limiter.take(key)).filter((it) => it.allowed).length
    const used = (key: string) => limiter.usage(key).limits[0]?.used
    const node = { side: 0, store, replica, limiter, take, used, kill: () => nodes.delete(node) }
    nodes.add(node)
    return node
  }

  /** `tamper` may drop, repeat and reorder each tick's deliveries. */
  function pass(ms: number, tamper = (deliveries: typeof inFlight) => deliveries) {
    for (let time = 0; time < ms; time += TICK_MS) {
      clock.advance(TICK_MS)
      for (const node of nodes) node.replica.tick(TICK_MS, neighboursOf(node).length > 0)
      for (const { to, bytes } of tamper(inFlight.splice(0))) to.replica.receive(bytes)
    }
  }

  return { clock, sent, start, pass }
}

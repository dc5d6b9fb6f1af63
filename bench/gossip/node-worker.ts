// One node of a fleet, which takes its orders from the parent process.
import { createLimiter, type Limiter } from 'headgate'
import { type GossipStore, type GossipStoreOptions, gossipStore } from 'headgate/gossip'

export type NodeSetup = Pick<GossipStoreOptions, 'listen' | 'peers' | 'secret'>

export type Order =
  | { verb: 'take'; limits: string; key: string; times: number }
  | { verb: 'used'; limits: string; key: string }
  | { verb: 'peers' }

const options: NodeSetup = JSON.parse(process.argv[2] as string)
const store = await gossipStore({ ...options, logger: { warn: (): void => {} } })
const limiters: Record<string, Limiter<GossipStore>> = {}

function obey(order: Order): number | undefined {
  if (order.verb === 'peers') return store.peers
  const { limits } = order
  const limiter = limiters[limits] ?? createLimiter({ name: 'fleet', limits, store })
  limiters[limits] = limiter
  if (order.verb === 'used') return limiter.usage(order.key).limits[0]?.used
  const decisions = Array.from({ length: order.times }, () => limiter.take(order.key))
  return decisions.filter((it) => it.allowed).length
}

process.on('message', (order: Order) => process.send?.(obey(order)))
process.on('disconnect', () => store.close())
process.send?.(store.port)

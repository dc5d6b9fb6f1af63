import type { LookupAddress } from 'node:dns'
import { lookup } from 'node:dns/promises'
import { ConfigError } from '../../support/options.js'
import { type Started, startNode, TOPIC } from './libp2p.js'
import type { Address } from './options.js'

const REDIAL_MS = 1000
const DIAL_TIMEOUT_MS = 5000
/** A connection that has not carried gossip by then never will. */
const SUBSCRIBE_TIMEOUT_MS = 10_000

export interface NetworkListener {
  onMessage(bytes: Uint8Array): void
  onNeighbour(): void
}

function multiaddrOf({ address, family }: LookupAddress, port: number): string {
  return `/ip${family}/${address}/tcp/${port}`
}

/** Keeps connections to the given peers, and carries messages to and from the whole fleet. */
export class Network {
  /** The node that last answered at each multiaddress. */
  private readonly nodeAt = new Map<string, string>()
  private readonly dialling = new Set<Address>()
  private readonly timer: NodeJS.Timeout

  private constructor(
    private readonly libp2p: Started,
    private readonly ownAddress: string,
    private readonly peers: readonly Address[],
  ) {
    const { node } = libp2p
    // Gossipsub uses one connection to a peer, and does not move to another when that one closes.
    node.addEventListener('connection:close', ({ detail }) => {
      for (const other of node.getConnections(detail.remotePeer)) {
        other.abort(new Error('another connection to this peer closed'))
      }
    })
    this.timer = setInterval(() => {
      this.dropMute()
      this.dialPeers()
    }, REDIAL_MS)
  }

  static async start(listen: Address, peers: readonly Address[], key: Buffer): Promise<Network> {
    const refuse = (error: Error): never => {
      const reason = /\bE[A-Z_]{4,}\b/.exec(error.message)?.[0]
      if (reason === undefined) throw error
      throw new ConfigError(
        ['listen'],
        `cannot listen on ${listen.host}:${listen.port} (${reason})`,
      )
    }
    const own = multiaddrOf(await lookup(listen.host).catch(refuse), listen.port)
    return new Network(await startNode(own, key).catch(refuse), own, peers)
  }

  get port(): number {
    const parts = this.libp2p.node.getMultiaddrs()[0]?.getComponents()
    return Number(parts?.find(({ name }) => name === 'tcp')?.value)
  }

  get hasOthersToDial(): boolean {
    return this.peers.some(({ host, port }) => !this.ownAddress.endsWith(`/${host}/tcp/${port}`))
  }

  get isConnected(): boolean {
    return this.libp2p.node.getConnections().length > 0
  }

  get hasListeners(): boolean {
    return this.libp2p.node.services.pubsub.getSubscribers(TOPIC).length > 0
  }

  subscribe(listener: NetworkListener): void {
    const { pubsub } = this.libp2p.node.services
    pubsub.addEventListener('message', ({ detail }) => listener.onMessage(detail.data))
    pubsub.addEventListener('subscription-change', () => listener.onNeighbour())
    pubsub.subscribe(TOPIC)
  }

  /** Never rejects: peers notice a message that was lost, and ask for a repeat. */
  async publish(bytes: Uint8Array): Promise<void> {
    await this.libp2p.node.services.pubsub.publish(TOPIC, bytes).catch(() => undefined)
  }

  /** Tries each peer that is not connected. One that cannot be reached is tried again later. */
  async dialPeers(): Promise<void> {
    const connected = new Set(this.libp2p.node.getPeers().map(String))
    for (const [address, id] of this.nodeAt) {
      if (!connected.has(id)) this.nodeAt.delete(address)
    }
    const idle = this.peers.filter((peer) => !this.dialling.has(peer))
    await Promise.allSettled(idle.map((peer) => this.dialPeer(peer)))
  }

  async close(): Promise<void> {
    clearInterval(this.timer)
    await this.libp2p.node.stop()
  }

  private async dialPeer(peer: Address): Promise<void> {
    this.dialling.add(peer)
    try {
      const found = await lookup(peer.host, { all: true })
      const dials = found
        .map((it) => multiaddrOf(it, peer.port))
        .filter((address) => address !== this.ownAddress && !this.nodeAt.has(address))
        .map(async (address) => {
          const id = await this.libp2p.dial(address, AbortSignal.timeout(DIAL_TIMEOUT_MS))
          this.nodeAt.set(address, id)
        })
      await Promise.allSettled(dials)
    } finally {
      this.dialling.delete(peer)
    }
  }

  private dropMute(): void {
    const { node } = this.libp2p
    const subscribers = new Set(node.services.pubsub.getSubscribers(TOPIC).map(String))
    for (const connection of node.getConnections()) {
      const isOld = Date.now() - connection.timeline.open > SUBSCRIBE_TIMEOUT_MS
      if (isOld && !subscribers.has(String(connection.remotePeer))) {
        connection.abort(new Error('the peer does not take part in gossip'))
      }
    }
  }
}

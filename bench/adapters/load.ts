// Drives a real HTTP server through sockets in memory. The parser and the framework do all their
// work, and the kernel, whose cost would drown a microsecond, does none.
import type { Server } from 'node:http'
import { Duplex } from 'node:stream'

const CONNECTIONS = 32
const REQUEST = Buffer.from(
  'GET /items HTTP/1.1\r\nHost: api.example\r\nUser-Agent: bench\r\nAccept: */*\r\n\r\n',
)

class Connection extends Duplex {
  remoteAddress = ''

  constructor(private readonly onResponse: (connection: Connection, head: string) => void) {
    super({ decodeStrings: false })
  }

  override _read(): void {}

  override _write(chunk: string | Buffer, _encoding: string, done: () => void): void {
    if (typeof chunk === 'string' && chunk.startsWith('HTTP/1.1 ')) this.onResponse(this, chunk)
    done()
  }
}

export class Load {
  /** The head of the last response. */
  lastHead = ''
  private readonly connections: Connection[]
  private readonly addresses: string[]
  private readonly statuses = new Set<string>()
  private sent = 0
  private unsent = 0
  private unanswered = 0
  private finish: (() => void) | undefined

  constructor(server: Server, clients: number) {
    this.addresses = Array.from({ length: clients }, (_, n) => `198.18.${n >> 8}.${n & 255}`)
    this.connections = Array.from({ length: CONNECTIONS }, () => new Connection(this.onResponse))
    for (const connection of this.connections) server.emit('connection', connection)
  }

  /** Sends `count` requests. Returns the CPU microseconds for each, and the statuses seen. */
  async run(count: number): Promise<{ micros: number; statuses: string }> {
    this.statuses.clear()
    this.unsent = count
    this.unanswered = count
    const before = process.cpuUsage()
    await new Promise<void>((resolve) => {
      this.finish = resolve
      for (const connection of this.connections) setImmediate(this.send, connection)
    })
    const { user, system } = process.cpuUsage(before)
    return { micros: (user + system) / count, statuses: [...this.statuses].join() }
  }

  // As with real sockets, each request arrives in a callback of its own.
  private readonly send = (connection: Connection): void => {
    if (this.unsent === 0) return
    this.unsent -= 1
    connection.remoteAddress = this.addresses[this.sent++ % this.addresses.length] as string
    connection.push(REQUEST)
  }

  private readonly onResponse = (connection: Connection, head: string): void => {
    this.lastHead = head
    this.statuses.add(head.slice(9, 12))
    this.unanswered -= 1
    if (this.unanswered === 0) setImmediate(this.finish as () => void)
    else if (this.unsent > 0) setImmediate(this.send, connection)
  }
}

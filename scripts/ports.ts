import { once } from 'node:events'
import net from 'node:net'
import { setTimeout } from 'node:timers/promises'

// Below the range that the system hands to outgoing connections, one of which could otherwise
// take the port before its server does.
const LOWEST_PORT = 10_000
const HIGHEST_PORT = 32_000

const handedOut = new Set<number>()

/** A loopback port for a program that cannot pick its own. */
export async function freePort(): Promise<number> {
  for (;;) {
    const port = LOWEST_PORT + Math.floor(Math.random() * (HIGHEST_PORT - LOWEST_PORT))
    if (handedOut.has(port)) continue
    handedOut.add(port)
    const server = net.createServer().listen(port, '127.0.0.1')
    try {
      await once(server, 'listening')
      await once(server.close(), 'close')
      return port
    } catch {
      // Taken: try another.
    }
  }
}

export async function waitForPort(port: number, timeoutMs = 30_000): Promise<void> {
  const deadline = Date.now() + timeoutMs
  for (;;) {
    const socket = net.connect(port, '127.0.0.1')
    try {
      await once(socket, 'connect')
      return
    } catch (cause) {
      if (Date.now() > deadline) throw new Error(`nothing listens on port ${port}`, { cause })
      await setTimeout(20)
    } finally {
      socket.destroy()
    }
  }
}

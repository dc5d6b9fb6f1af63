import { once } from 'node:events'
import net from 'node:net'
import { onTestFinished } from 'vitest'

/** A loopback link to `port` that the test can cut, and that records what passes. */
export async function relayTo(port: number) {
  const sockets = new Set<net.Socket>()
  const traffic: Buffer[] = []
  let isCut = false

  const server = net.createServer((near) => {
    if (isCut) return near.destroy()
    const far = net.connect(port, '127.0.0.1')
    for (const [from, to] of [
      [near, far],
      [far, near],
    ] as const) {
      sockets.add(from)
      from.on('data', (chunk: Buffer) => traffic.push(chunk)).pipe(to)
      from.on('error', () => {}).on('close', () => to.destroy())
    }
  })
  await once(server.listen(0, '127.0.0.1'), 'listening')

  function cut() {
    isCut = true
    for (const socket of sockets) socket.destroy()
  }
  function heal() {
    isCut = false
  }
  onTestFinished(() => {
    cut()
    server.close()
  })
  const address = `127.0.0.1:${(server.address() as net.AddressInfo).port}`
  return { address, traffic, cut, heal }
}

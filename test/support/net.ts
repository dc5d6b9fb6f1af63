import { once } from 'node:events'
import http from 'node:http'
import net from 'node:net'
import { onTestFinished } from 'vitest'

export { freePort, waitForPort } from '../../scripts/ports.js'

/** Serves on a free loopback port until the current test ends. Resolves to the base URL. */
export async function serve(handler: http.RequestListener | http.Server) {
  const server = handler instanceof net.Server ? handler : http.createServer(handler)
  await once(server.listen(0, '127.0.0.1'), 'listening')
  onTestFinished(() => {
    server.close()
    server.closeAllConnections()
  })
  return `http://127.0.0.1:${(server.address() as net.AddressInfo).port}`
}

export interface Sent {
  method?: string
  headers?: http.OutgoingHttpHeaders
  body?: string | Buffer
  signal?: AbortSignal
  /** The client's own address, anywhere in 127.0.0.0/8. */
  localAddress?: string
}

export interface Received {
  status: number
  headers: http.IncomingHttpHeaders
  body: string
}

/** Unlike `fetch`, sends the path exactly as it is spelled. */
export async function send(base: string, path = '/', { body, ...options }: Sent = {}) {
  const request = http.request(base, { path, agent: false, ...options })
  const [response] = await once(request.end(body), 'response')
  const text = Buffer.concat(await response.toArray()).toString()
  return { status: response.statusCode, headers: response.headers, body: text } as Received
}

/** The statuses of requests made one after another. */
export async function statuses(requests: (() => Promise<{ status: number }>)[]) {
  const seen: number[] = []
  for (const request of requests) seen.push((await request()).status)
  return seen
}

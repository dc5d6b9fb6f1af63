// An echo server that limits each address's open connections, and its messages across them all.
//
//   npx tsx examples/websocket/server.ts
import type { AddressInfo } from 'node:net'
import { createLimiter } from 'headgate'
import { clientAddress } from 'headgate/http'
import { WebSocketServer } from 'ws'

const POLICY_VIOLATION = 1008
const TRY_AGAIN_LATER = 1013

const connections = createLimiter({ name: 'connections', limits: [{ concurrent: 3 }, '30/min'] })
const messages = createLimiter({
  name: 'messages',
  limits: '20/min',
  ban: { after: 10, for: '1m' },
})

const port = Number(process.env.PORT ?? 3000)
const server = new WebSocketServer({ host: '127.0.0.1', port, maxPayload: 64 * 1024 })

server.on('connection', (socket, request) => {
  const client = clientAddress(request)
  const slot = connections.reserve(client)
  socket.on('error', () => socket.terminate())
  socket.on('close', () => slot.settle())
  if (!slot.allowed) {
    socket.close(TRY_AGAIN_LATER, 'Too many connections')
    return
  }

  socket.on('message', (data) => {
    const { allowed, reason, retryAfterMs } = messages.take(client)
    if (allowed) socket.send(JSON.stringify({ echo: String(data) }))
    else if (reason === 'banned') socket.close(POLICY_VIOLATION, 'Too many messages')
    else socket.send(JSON.stringify({ error: 'Rate limit exceeded', retryAfterMs }))
  })
})

server.on('listening', () => {
  console.log(`ws://127.0.0.1:${(server.address() as AddressInfo).port}`)
})

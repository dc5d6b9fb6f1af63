// Stands in for Stripe on loopback: an account limit, a limit for each endpoint, and their 429s.
import { once } from 'node:events'
import http from 'node:http'
import type { AddressInfo } from 'node:net'

const ACCOUNT_LIMIT = 100
const ENDPOINT_LIMIT = 25
const RAISED_ENDPOINT = 'POST /v1/payment_intents'

interface Call {
  at: number
  endpoint: string
}

export interface Provider {
  port: number
  accepted: Call[]
  refused: Call[]
  close(): void
}

function limitHit(call: Call, accepted: Call[]): string | undefined {
  const lastSecond = accepted.filter(({ at }) => call.at - at < 1000)
  if (lastSecond.length >= ACCOUNT_LIMIT) return 'global-rate'
  const same = lastSecond.filter(({ endpoint }) => endpoint === call.endpoint)
  const isOver = call.endpoint !== RAISED_ENDPOINT && same.length >= ENDPOINT_LIMIT
  return isOver ? 'endpoint-rate' : undefined
}

export async function startProvider(): Promise<Provider> {
  const accepted: Call[] = []
  const refused: Call[] = []
  const server = http.createServer((request, response) => {
    const call = { at: performance.now(), endpoint: `${request.method} ${request.url}` }
    const reason = limitHit(call, accepted)
    if (reason === undefined) {
      response.end(JSON.stringify({ id: `pi_${accepted.push(call)}`, status: 'succeeded' }))
      return
    }
    refused.push(call)
    response.writeHead(429, { 'Stripe-Rate-Limited-Reason': reason })
    response.end(JSON.stringify({ error: { type: 'invalid_request_error', code: 'rate_limit' } }))
  })
  await once(server.listen(0, '127.0.0.1'), 'listening')
  const { port } = server.address() as AddressInfo
  return { port, accepted, refused, close: (): void => void server.close() }
}

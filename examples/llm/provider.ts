// A stand-in for the providers, on loopback. It obeys output caps and keeps its own bill.
import { once } from 'node:events'
import http from 'node:http'
import type { AddressInfo } from 'node:net'
import { text } from 'node:stream/consumers'
import { type Answer, FORMATS, type Format, type RequestBody } from './formats.js'

export interface ProviderOptions {
  /** How long an answer is, unless its cap is lower. Default 300. */
  answerTokens?: number
  /** Default: a token for four characters of the body. */
  inputTokens?(body: string): number
  /** Awaited before each event of a stream. */
  beforeEvent?(index: number): unknown
}

export interface Received extends Answer {
  url: string
  headers: http.IncomingHttpHeaders
}

export interface Provider {
  url: string
  calls: Received[]
  /** Every token so far. */
  billed(): number
  close(): void
}

function outputOf(request: RequestBody, wanted: number): number {
  const { max_completion_tokens, max_tokens, max_output_tokens, generationConfig } = request
  const cap =
    max_completion_tokens ?? max_tokens ?? max_output_tokens ?? generationConfig?.maxOutputTokens
  return Math.min(wanted, cap ?? wanted) * (request.n ?? generationConfig?.candidateCount ?? 1)
}

function eventText(event: object | string): string {
  if (typeof event === 'string') return `data: ${event}\n\n`
  return `${'type' in event ? `event: ${event.type}\n` : ''}data: ${JSON.stringify(event)}\n\n`
}

export async function startProvider(options: ProviderOptions = {}): Promise<Provider> {
  const { answerTokens = 300, beforeEvent } = options
  const calls: Received[] = []

  async function answer(format: Format, call: Received, to: http.ServerResponse): Promise<void> {
    if (!call.request.stream && !call.url.includes('alt=sse')) {
      to.writeHead(200, { 'content-type': 'application/json' })
      return void to.end(JSON.stringify(format.whole(call)))
    }
    to.writeHead(200, { 'content-type': 'text/event-stream' })
    let index = 0
    for (const event of format.events?.(call) ?? []) {
      await beforeEvent?.(index++)
      to.write(eventText(event))
    }
    to.end()
  }

  const server = http.createServer(async (incoming, response) => {
    const { url = '', headers } = incoming
    const body = await text(incoming).catch(() => undefined)
    const format = FORMATS.find(({ path }) => path.test(url))
    if (format === undefined || !body) return void response.writeHead(404).end()
    const request: RequestBody = JSON.parse(body)
    const input = options.inputTokens?.(body) ?? Math.ceil(body.length / 4)
    const output = format.events === undefined ? 0 : outputOf(request, answerTokens)
    const call = { url, headers, request, input, output }
    calls.push(call)
    await answer(format, call, response)
  })
  await once(server.listen({ port: 0, host: '127.0.0.1', backlog: 1024 }), 'listening')

  return {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
    calls,
    billed: (): number => calls.reduce((sum, { input, output }) => sum + input + output, 0),
    close(): void {
      server.close()
      server.closeAllConnections()
    },
  }
}

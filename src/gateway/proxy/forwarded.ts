// Forwarding that a rule's step has taken over, with Fetch's requests and responses.
import { once } from 'node:events'
import { Readable } from 'node:stream'
import type { Answer } from './answer.js'
import type { Forwarder, ProxiedRequest } from './request.js'
import { UpstreamHead } from './response-head.js'
import { streamedBody } from './upload.js'
import type { Upstream } from './upstream.js'

/** The codings that `fetch` undoes, while it leaves the headers that describe them. */
const DECODED = /^(?:\s*(?:gzip|x-gzip|deflate|br)\s*(?:,|$))+$/i

function fetchRequest(
  request: ProxiedRequest,
  url: string,
  lines: string[],
  signal: AbortSignal,
): Request {
  const { method } = request
  const headers = new Headers()
  for (let i = 0; i < lines.length; i += 2) headers.set(lines[i] as string, lines[i + 1] as string)
  headers.set('accept-encoding', 'identity')
  const hasBody = request.hasBody && method !== 'GET' && method !== 'HEAD'
  const upload = hasBody ? streamedBody(request) : null
  if (upload === null) headers.delete('content-length')
  const body = upload && (Readable.toWeb(upload) as ReadableStream<Uint8Array>)
  return new Request(url, { method, headers, body, signal, duplex: 'half' })
}

function headOf({ status, headers }: Response): UpstreamHead {
  const isDecoded = DECODED.test(headers.get('content-encoding') ?? '')
  // A forwarder may have changed the body, so its length is not passed on.
  const untrue = isDecoded ? ['content-length', 'content-encoding'] : ['content-length']
  return new UpstreamHead(status, [...headers].filter(([it]) => !untrue.includes(it)).flat())
}

export async function forwardThrough(
  request: ProxiedRequest,
  answer: Answer,
  upstream: Upstream,
  path: string,
  headers: string[],
): Promise<void> {
  const { response } = answer
  const leaving = new AbortController()
  const { signal } = leaving
  response.on('close', () => {
    if (answer.isOver) return
    answer.abandon()
    leaving.abort()
  })
  // A `Request` follows its signal only while something holds the request, so it is passed again.
  const fetchUpstream: typeof fetch = (input, init) => {
    const signals = init?.signal ? [signal, init.signal] : [signal]
    return upstream.fetch(input, { ...init, signal: AbortSignal.any(signals) })
  }
  try {
    const outgoing = fetchRequest(request, upstream.url.origin + path, headers, signal)
    const result = await (request.forwarder as Forwarder)(outgoing, fetchUpstream)
    if (signal.aborted) return await result.body?.cancel()
    response.writeHead(result.status, answer.begin(headOf(result))).flushHeaders()
    for await (const chunk of result.body ?? []) {
      if (!answer.write(chunk)) await once(response, 'drain', { signal })
    }
    answer.end()
  } catch (error) {
    answer.fail(error as Error)
    leaving.abort()
  } finally {
    request.carrier.unpipe().resume()
  }
}

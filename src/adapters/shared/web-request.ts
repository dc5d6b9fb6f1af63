import { joinBytes } from '../../http/bytes.js'
import type { Body, RequestView } from '../../http/exchange.js'

/** What runtimes pass to a Fetch handler after the request. */
interface Surroundings {
  /** Node, through `@hono/node-server`. */
  incoming?: { socket?: { remoteAddress?: string } }
  /** Deno. */
  remoteAddr?: { hostname?: string }
  /** Bun, whose server may also be passed as `{ server }`. */
  requestIP?(request: Request): { address: string } | null
  server?: Surroundings
}

/** The address at the other end of the connection, wherever this runtime tells it. */
export function peerOf(request: Request, second: unknown): string | undefined {
  const { incoming, remoteAddr, server, requestIP } = (second ?? {}) as Surroundings
  if (incoming !== undefined) return incoming.socket?.remoteAddress
  if (remoteAddr !== undefined) return remoteAddr.hostname
  if (requestIP !== undefined) return requestIP.call(second, request)?.address
  if (server?.requestIP !== undefined) return server.requestIP(request)?.address
  // Only the Workers runtime sets `cf`, and there Cloudflare writes this header itself.
  const isOnWorkers = (request as { cf?: unknown }).cf !== undefined
  return isOnWorkers ? (request.headers.get('cf-connecting-ip') ?? undefined) : undefined
}

/** A Fetch `Request` as a policy sees it. `native` is the request or the framework's context. */
export class WebRequest<Native extends object> implements RequestView<Native> {
  readonly method: string
  readonly target: string
  readonly carrier: object

  constructor(
    readonly native: Native,
    protected readonly request: Request,
    readonly peer: string | undefined,
  ) {
    const { url } = request
    const { method } = request
    // `Request` leaves some methods, such as `patch`, in the case they were given.
    this.method = method === 'GET' ? method : method.toUpperCase()
    this.target = url.slice(url.indexOf('/', url.indexOf('//') + 2))
    this.carrier = native
  }

  header(name: string): string | undefined {
    // A request may name its host only in its URL.
    if (name === 'host') return new URL(this.request.url).host
    return this.request.headers.get(name) ?? undefined
  }

  headerNames(): string[] {
    return [...new Set(['host', ...this.request.headers.keys()])]
  }

  async body(maxBytes: number): Promise<Body> {
    const reader = this.request.clone().body?.getReader()
    const chunks: Uint8Array[] = []
    let size = 0
    while (reader !== undefined) {
      // If the client leaves, the body ends there, and the handler's own read fails.
      const read = await reader.read().catch(() => undefined)
      if (read === undefined || read.done) break
      chunks.push(read.value)
      size += read.value.length
      if (size <= maxBytes) continue
      // Not awaited: cancelling a clone settles only once the original is cancelled too.
      reader.cancel().catch(() => {})
      return { isTooLarge: true }
    }
    return { bytes: joinBytes(chunks) }
  }
}

import type { IncomingMessage, ServerResponse } from 'node:http'
import type { Body, RequestView } from '../../http/exchange.js'

/** A `node:http` request as a policy sees it. `native` is the framework's own wrapper of it. */
export class NodeRequest<Native> implements RequestView<Native> {
  readonly method: string
  readonly peer: string | undefined

  constructor(
    readonly native: Native,
    readonly carrier: IncomingMessage,
    private readonly response: Pick<ServerResponse, 'getHeader'> | undefined,
    readonly target: string,
  ) {
    this.method = carrier.method as string
    this.peer = carrier.socket.remoteAddress
  }

  header(name: string): string | undefined {
    // Only `set-cookie`, which requests do not carry, is ever a list.
    return this.carrier.headers[name] as string | undefined
  }

  headerNames(): string[] {
    return Object.keys(this.carrier.headers)
  }

  responseHeader(name: string): string | undefined {
    return this.response?.getHeader(name)?.toString()
  }

  async body(maxBytes: number): Promise<Body> {
    if (this.carrier.readableEnded) return { parsed: (this.native as { body?: unknown }).body }
    return peekBody(this.carrier, maxBytes)
  }
}

/** Reads a body and puts it back before the stream can end, so the handler still finds it. */
function peekBody(request: IncomingMessage, maxBytes: number): Promise<Body> {
  return new Promise((resolve) => {
    const chunks: Buffer[] = []
    let size = 0

    function onProgress(): void {
      while (request.readableLength > 0) {
        const chunk: Buffer = request.read()
        chunks.push(chunk)
        size += chunk.length
      }
      if (size <= maxBytes && !request.complete && !request.destroyed) return
      request.off('readable', onProgress).off('close', onProgress)
      const bytes = Buffer.concat(chunks)
      if (size > 0 && !request.destroyed) request.unshift(bytes)
      resolve(size > maxBytes ? { isTooLarge: true } : { bytes })
    }

    if (request.complete || request.destroyed) onProgress()
    else request.on('readable', onProgress).on('close', onProgress)
  })
}

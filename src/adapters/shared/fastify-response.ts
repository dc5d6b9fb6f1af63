import type { ServerResponse } from 'node:http'
import type { HeaderMap, Reply } from '../../http/exchange.js'
import { LIMIT_HEADERS } from '../../http/headers.js'
import { NodeResponse } from './node-response.js'

/** What we use of Fastify's reply. NestJS needs it too, and its users may lack Fastify's types. */
export interface FastifyLikeReply {
  readonly raw: ServerResponse
  getHeader(name: string): ReturnType<ServerResponse['getHeader']>
  header(name: string, value: string): unknown
  removeHeader(name: string): unknown
  code(status: number): unknown
  send(body: unknown): unknown
  hijack(): unknown
}

const COMMON_NAMES = [...LIMIT_HEADERS, 'Retry-After', 'Cache-Control', 'Content-Type']
const LOWER_CASE = new Map(COMMON_NAMES.map((name) => [name, interned(name.toLowerCase())]))

/** A property's name is interned, which makes it quick to use as one again. */
function interned(text: string): string {
  return Object.keys({ [text]: true })[0] as string
}

/** Fastify lowers each name, and a new string is slow as a key. */
function lowerCase(name: string): string {
  return LOWER_CASE.get(name) ?? name
}

export class FastifyResponse extends NodeResponse {
  constructor(private readonly reply: FastifyLikeReply) {
    super(reply.raw)
  }

  override header(name: string): string | undefined {
    return this.reply.getHeader(name)?.toString()
  }

  protected override setHeaders(headers: HeaderMap): void {
    for (const name in headers) this.reply.header(lowerCase(name), headers[name] as string)
  }

  protected override removeHeader(name: string): void {
    this.reply.removeHeader(name)
    super.removeHeader(name)
  }

  protected override send(answer: Reply): void {
    const { reply } = this
    if (answer.isReplay) {
      reply.hijack()
      super.send(answer)
      return
    }
    reply.code(answer.status)
    this.setHeaders(answer.headers)
    reply.send(answer.body)
  }
}

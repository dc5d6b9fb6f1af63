import type { HeaderMap, ResponseHead, SentHeaders } from '../../http/exchange.js'
import { HOP_BY_HOP, namedIn } from './request-headers.js'

const ENDS_HERE = new Set(HOP_BY_HOP)
const RATE_LIMIT_HEADER = /^(?:x-)?ratelimit(?:-(?:limit|remaining|reset|used|resource|policy))?$/

/** The least that any rate-limit header leaves, in any style. Infinity if none says. */
function leastRemaining(headers: Iterable<[string, string]>): number {
  let least = Infinity
  for (const [name, value] of headers) {
    if (!RATE_LIMIT_HEADER.test(name)) continue
    const pattern = name.endsWith('-remaining') ? /^\s*(\d+)/g : /\b(?:r|remaining)=(\d+)/g
    for (const [, count] of value.matchAll(pattern)) least = Math.min(least, Number(count))
  }
  return least
}

/** The upstream's status and headers, and those that the client gets. */
export class UpstreamHead implements ResponseHead {
  /** In lower case, one for each line. */
  private readonly names: string[] = []

  /** `lines` holds names and values in turn. */
  constructor(
    readonly status: number,
    private readonly lines: readonly string[],
  ) {
    for (let i = 0; i < lines.length; i += 2) this.names.push((lines[i] as string).toLowerCase())
  }

  header(name: string): string | undefined {
    let joined: string | undefined
    for (let i = 0; i < this.names.length; i++) {
      if (this.names[i] !== name) continue
      joined = joined === undefined ? this.valueAt(i) : `${joined}, ${this.valueAt(i)}`
    }
    return joined
  }

  byName(): SentHeaders {
    return Object.fromEntries(this.names.map((name) => [name, this.header(name)]))
  }

  /** The lines to send on: the upstream's end-to-end headers, and the policy's. */
  linesWith(ours: HeaderMap | undefined): string[] {
    const { names, lines } = this
    const named = namedIn(this.header('connection'))
    const mayClash = ours !== undefined && names.some((it) => it.includes('ratelimit'))
    const replaced = mayClash ? this.clashes(ours) : undefined
    const sent: string[] = []
    let length: string | undefined
    for (let i = 0; i < names.length; i++) {
      const name = names[i] as string
      if (ENDS_HERE.has(name) || named?.includes(name) || replaced?.theirs.includes(name)) continue
      if (name === 'content-length') length = this.valueAt(i)
      else sent.push(lines[2 * i] as string, this.valueAt(i))
    }
    for (const name in ours) {
      if (!replaced?.ours.includes(name)) sent.push(name, ours[name] as string)
    }
    // Last, because Node re-encodes a `Content-Disposition` that follows it.
    if (length !== undefined) sent.push('Content-Length', length)
    return sent
  }

  private valueAt(index: number): string {
    return this.lines[2 * index + 1] as string
  }

  /** The headers that give way. One side's limit is told whole: the one that has less left. */
  private clashes(headers: HeaderMap): { ours: string[]; theirs: string[] } {
    const ours = Object.keys(headers).filter((it) => RATE_LIMIT_HEADER.test(it.toLowerCase()))
    const weLeave = leastRemaining(ours.map((it) => [it.toLowerCase(), headers[it] as string]))
    const theyLeave = leastRemaining(this.names.map((it, index) => [it, this.valueAt(index)]))
    if (theyLeave <= weLeave && theyLeave < Infinity) return { ours, theirs: [] }
    const theirs = ours.length === 0 ? [] : this.names.filter((it) => RATE_LIMIT_HEADER.test(it))
    return { ours: [], theirs }
  }
}

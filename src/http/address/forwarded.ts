// Reads forwarding headers from the right, where the entries that proxies added are.

const PAIR = /\s*([\w!#$%&'*+.^`|~-]+)=(?:"((?:[^"\\]|\\.)*)"|([^\s;"]*))\s*(?:;|$)/gy

function isEscaped(text: string, index: number): boolean {
  let start = index
  while (text[start - 1] === '\\') start -= 1
  return (index - start) % 2 === 1
}

/** Going backwards, a quote that the client left open cannot swallow a proxy's element. */
function elementStart(header: string, end: number): number {
  let isQuoted = false
  for (let index = end - 1; index >= 0; index--) {
    if (header[index] === '"' && !isEscaped(header, index)) isQuoted = !isQuoted
    else if (header[index] === ',' && !isQuoted) return index + 1
  }
  return 0
}

function forParameter(element: string): string {
  const pairs = [...element.matchAll(PAIR)].filter(([, name]) => name?.toLowerCase() === 'for')
  const [, , quoted, token] = pairs.length === 1 ? (pairs[0] as RegExpExecArray) : []
  return quoted ?? token ?? ''
}

/** The hops of a forwarding header, nearest first. */
export class Hops {
  private end: number

  /** `isStandard` means the syntax of `Forwarded` (RFC 7239); otherwise a list of addresses. */
  constructor(
    private readonly header: string,
    private readonly isStandard: boolean,
  ) {
    this.end = header.length
  }

  /** The next hop's address as it is spelled, or nothing when there are no more. */
  next(): string | undefined {
    const { header, end } = this
    if (end < 0) return undefined
    const start = this.isStandard ? elementStart(header, end) : listItemStart(header, end)
    const item = header.slice(start, end)
    this.end = start - 1
    return this.isStandard ? forParameter(item) : item.trim()
  }
}

function listItemStart(header: string, end: number): number {
  return end === 0 ? 0 : header.lastIndexOf(',', end - 1) + 1
}

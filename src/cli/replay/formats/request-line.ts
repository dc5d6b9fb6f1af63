/** The inside of a quoted field, in which a backslash escapes. */
export const QUOTED = /[^"\\]*(?:\\.[^"\\]*)*/.source

/** Captures the method and the target, which are both missing if the request was junk. */
export const REQUEST_LINE = /(?:([A-Za-z-]{1,24}) +((?:\/|https?:\/\/)[^ "\\]*(?:\\.[^ "\\]*)*))?/
  .source

export function withoutOrigin(target: string): string {
  return target[0] === '/' ? target : target.replace(/^https?:\/\/[^/?]*\/?/i, '/')
}

/** A logged target as the client sent it: with no origin, and without the log's own escapes. */
export function targetOf(logged: string | undefined): string | undefined {
  if (logged === undefined) return undefined
  const target = withoutOrigin(logged)
  if (!target.includes('\\')) return target
  return target.replace(/\\(?:x([\da-f]{2})|(.))/gi, (_, hex?: string, plain?: string) => {
    return plain ?? `%${hex}`
  })
}

export function statusOf(logged: unknown): number | undefined {
  const status = Number(logged)
  // 499 and 460 are how nginx and AWS say that the client left before there was a response.
  return status >= 100 && status < 600 && status !== 499 && status !== 460 ? status : undefined
}

// Tells an instance that a handler makes for each request from one that was made at start-up.
import { subscribe } from 'node:diagnostics_channel'

const SERIAL_AT_START = Symbol('serial when the request began')
/** Enough to reach Express's router from a handler. */
const STACK_DEPTH = 10

interface Marked {
  [SERIAL_AT_START]?: number
}

let serial = 0

// A stack trace alone would not do: after an `await`, it no longer shows the router.
subscribe('http.server.request.start', (message) => {
  const { request } = message as { request: Marked }
  request[SERIAL_AT_START] = serial
})

export function nextSerial(): number {
  serial += 1
  return serial
}

/** Where a function was called from. */
export class Origin {
  private readonly trace: { stack?: string } = {}

  constructor(callee: (...args: never[]) => unknown) {
    const { stackTraceLimit } = Error
    Error.stackTraceLimit = STACK_DEPTH
    Error.captureStackTrace(this.trace, callee)
    Error.stackTraceLimit = stackTraceLimit
  }

  /** File, line and column. */
  get callSite(): string {
    const frame = String(this.trace.stack).split('\n', 2).at(-1) as string
    return /\((.*)\)$/.exec(frame)?.[1] ?? frame
  }

  /** Whether this call, and the thing that got `madeSerial`, came after `request` began. */
  isDuring(request: object, madeSerial: number): boolean {
    const atStart = (request as Marked)[SERIAL_AT_START]
    if (atStart !== undefined) return madeSerial > atStart
    // Serverless wrappers make up their requests, which no server announces.
    return /\bLayer\.handle/.test(String(this.trace.stack))
  }
}

import pino, { type Logger } from 'pino'

/** Lines that are not written at once wait for the reader, and are dropped past `maxLength` bytes. */
type Writing = { sync: true } | { sync: false; maxLength: number }

/** JSON lines on standard error, by default written at once so that none is lost at exit. */
export function createLogger(writing: Writing = { sync: true }): Logger {
  const formatters = { level: (level: string): object => ({ level }) }
  const options = { base: undefined, formatters, timestamp: pino.stdTimeFunctions.isoTime }
  return pino(options, pino.destination({ fd: 2, ...writing }))
}

const QUIET_MS = 5000

/** Returns a function that warns at most once in a few seconds, for faults that come in floods. */
export function sparseWarnings(logger: { warn(message: string): void }): (message: string) => void {
  let quietUntil = 0
  let skipped = 0
  return (message) => {
    if (performance.now() < quietUntil) {
      skipped += 1
      return
    }
    logger.warn(skipped === 0 ? message : `${message} (and ${skipped} more since the last warning)`)
    quietUntil = performance.now() + QUIET_MS
    skipped = 0
  }
}

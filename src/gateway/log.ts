import pino, { type Logger } from 'pino'

/** JSON lines on standard error, written at once so that none is lost at exit. */
export function createLogger(): Logger {
  const formatters = { level: (level: string): object => ({ level }) }
  const options = { base: undefined, formatters, timestamp: pino.stdTimeFunctions.isoTime }
  return pino(options, pino.destination({ fd: 2, sync: true }))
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

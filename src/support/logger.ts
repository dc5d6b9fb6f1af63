/** Where warnings go. `console` and `pino` both fit. */
export interface Logger {
  warn(message: string): void
}

export const consoleLogger: Logger = {
  warn: (message: string): void => console.warn(`headgate: ${message}`),
}

/** Returns a function that logs one warning for each topic, however often it is called. */
export function warnOnce(logger: Logger): (topic: string, message: string) => void {
  const warned = new Set<string>()
  return (topic, message) => {
    if (warned.has(topic)) return
    warned.add(topic)
    logger.warn(message)
  }
}

/** Where warnings go. `console` and `pino` both fit. */
export interface Logger {
  warn(message: string): void
}

export const consoleLogger: Logger = {
  warn: (message: string): void => console.warn(`headgate: ${message}`),
}

/** A way to reach Redis. It never sends a command twice, unless Redis said that it did not run. */
export interface Connection {
  readonly isCluster: boolean
  readonly script: { readonly sha: string; readonly source: string }
  /** Whether to guess the server's time from ours at first, and save a round trip. */
  readonly guessesTime?: boolean
  /** Runs `callback` once the calls of this turn of the event loop have been made. */
  afterTurn(callback: () => void): void
  /** `key` is one of the command's keys, for routing. */
  send(name: string, args: string[], key: string): Promise<unknown>
  /** Stops relying on the present socket or slot map, which may lead to a dead or demoted server. */
  refresh?(): void
  close?(): void
}

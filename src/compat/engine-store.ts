import type { Store as Engine } from '../stores/store.js'
import { MINUTE } from '../support/duration.js'
import { WindowCounts, withoutStamp } from './counts.js'
import type { ClientRateLimitInfo, Options, Store } from './types.js'

/** A Headgate store behind the original's `Store` interface. */
export abstract class EngineStore implements Store {
  abstract readonly engine: Engine
  windowMs: number = MINUTE
  private own: WindowCounts | undefined

  init({ windowMs }: Pick<Options, 'windowMs'>): void {
    if (windowMs !== this.windowMs) this.own = undefined
    this.windowMs = windowMs
  }

  /** The counts of the window that `init` last gave. */
  get counts(): WindowCounts {
    this.own ??= new WindowCounts(this, this.windowMs)
    return this.own
  }

  async increment(key: string): Promise<ClientRateLimitInfo> {
    return withoutStamp(await this.counts.hit(key))
  }

  async decrement(key: string): Promise<void> {
    const current = await this.counts.get(key)
    if (current !== undefined) await this.counts.undo(key, current)
  }

  async get(key: string): Promise<ClientRateLimitInfo | undefined> {
    const current = await this.counts.get(key)
    return current && withoutStamp(current)
  }

  async resetKey(key: string): Promise<void> {
    await this.counts.reset(key)
  }
}

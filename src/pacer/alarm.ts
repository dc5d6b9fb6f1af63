import type { Clock } from '../support/clock.js'

/** One timer that can be moved. While it is set, the process stays alive. */
export class Alarm {
  private at = Infinity
  private cancel: (() => void) | undefined

  constructor(
    private readonly clock: Clock,
    private readonly onRing: () => void,
  ) {}

  /** `Infinity` switches it off. */
  set(at: number): void {
    if (at === this.at) return
    this.cancel?.()
    this.at = at
    if (at < Infinity) this.cancel = this.clock.after(Math.max(0, at - this.clock.now()), this.ring)
  }

  private readonly ring = (): void => {
    this.at = Infinity
    this.onRing()
  }
}

/** Beyond this many, messages heard past a gap are forgotten, and a later repeat covers them. */
const MOST_AHEAD = 20_000

/** Which of one origin's messages have been heard. Times are the replica's own. */
export class Inbox {
  /** None is missing up to here. */
  through = 0
  heardAt = -Infinity
  /** When a message was first seen to be missing, or `Infinity` if none is. */
  gapSince = Infinity
  private readonly ahead = new Set<number>()

  hear(serial: number, now: number): void {
    this.heardAt = now
    if (this.ahead.size >= MOST_AHEAD) this.ahead.clear()
    if (serial > this.through) this.ahead.add(serial)
    this.joinUp()
    if (this.ahead.size > 0) this.gapSince = Math.min(this.gapSince, now)
  }

  hasAll(from: number, to: number): boolean {
    for (let serial = Math.max(from, this.through + 1); serial <= to; serial++) {
      if (!this.ahead.has(serial)) return false
    }
    return true
  }

  /** What messages up to `serial` said has been learned in another way. */
  cover(serial: number): void {
    this.through = Math.max(this.through, serial)
    for (const heard of this.ahead) {
      if (heard <= this.through) this.ahead.delete(heard)
    }
    this.joinUp()
  }

  private joinUp(): void {
    while (this.ahead.delete(this.through + 1)) this.through += 1
    if (this.ahead.size === 0) this.gapSince = Infinity
  }
}

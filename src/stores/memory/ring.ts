import type { Sequence } from '../../algorithms/types.js'

/** The entries of one log or lease counter, oldest first. */
export class Ring implements Sequence {
  /** Pairs of time and weight. Those before `head` are dropped and wait to be compacted away. */
  private pairs: number[] = []
  private head = 0
  private total = 0

  dropThrough(time: number): number {
    const { pairs } = this
    let head = this.head
    while (head < pairs.length && (pairs[head] as number) <= time) {
      this.total -= pairs[head + 1] as number
      head += 2
    }
    if (head > 0 && head * 2 >= pairs.length) {
      this.pairs = pairs.slice(head)
      head = 0
    }
    this.head = head
    return this.total
  }

  add(time: number, weight: number): void {
    const { pairs } = this
    const last = pairs.length - 2
    // A literal is allocated at its exact size, and most keys never get a second entry.
    if (last < this.head) this.restart(time, weight)
    else if (pairs[last] === time) pairs[last + 1] = (pairs[last + 1] as number) + weight
    else pairs.push(time, weight)
    this.total += weight
  }

  remove(time: number, weight: number): number {
    const { pairs } = this
    const index = this.search(time)
    if (pairs[index] !== time) return 0
    const held = pairs[index + 1] as number
    const taken = Math.min(held, weight)
    if (taken < held) pairs[index + 1] = held - taken
    else pairs.splice(index, 2)
    this.total -= taken
    return taken
  }

  timeOfUnit(n: number): number {
    const { pairs } = this
    let index = this.head
    let seen = pairs[index + 1] as number
    while (seen < n) {
      index += 2
      seen += pairs[index + 1] as number
    }
    return pairs[index] as number
  }

  newest(): number {
    return this.pairs[this.pairs.length - 2] as number
  }

  /** Time and weight in turn, oldest first. Valid until the next change. */
  list(): readonly number[] {
    return this.head === 0 ? this.pairs : this.pairs.slice(this.head)
  }

  private restart(time: number, weight: number): void {
    this.pairs = [time, weight]
    this.head = 0
  }

  /** The index of the first entry at or after `time`. */
  private search(time: number): number {
    let low = this.head / 2
    let high = this.pairs.length / 2
    while (low < high) {
      const middle = (low + high) >>> 1
      if ((this.pairs[middle * 2] as number) < time) low = middle + 1
      else high = middle
    }
    return low * 2
  }
}

/** The entries of a lease counter, which a state file tells apart by their class. */
export class LeaseRing extends Ring {}

import { DAY, HOUR, MINUTE, SECOND } from '../../support/duration.js'

export interface Period {
  start: number
  requests: number
  refused: number
}

/** Each divides the next, so that periods can be joined exactly. Longer ones double. */
const STEPS = [
  ...[1, 5, 15].map((count) => count * SECOND),
  ...[1, 5, 15].map((count) => count * MINUTE),
  ...[1, 3, 6].map((count) => count * HOUR),
  DAY,
]
const MOST_PERIODS = 60

/** Requests and refusals over time, in periods that lengthen as the logs go on. */
export class Timeline {
  stepMs = SECOND
  first = Infinity
  last = -Infinity
  private periods = new Map<number, Period>()
  private latest: Period | undefined

  add(time: number, isRefused: boolean): void {
    this.first = Math.min(this.first, time)
    this.last = Math.max(this.last, time)
    const { latest } = this
    const isInLatest = latest && time >= latest.start && time < latest.start + this.stepMs
    const period = isInLatest ? latest : this.enter(time)
    period.requests += 1
    if (isRefused) period.refused += 1
  }

  /** Every period from the first request to the last, empty ones too. */
  list(): Period[] {
    const periods: Period[] = []
    for (let start = this.startOf(this.first); start <= this.last; start += this.stepMs) {
      periods.push(this.periodAt(start))
    }
    return periods
  }

  private enter(time: number): Period {
    while (this.last - this.startOf(this.first) >= MOST_PERIODS * this.stepMs) this.lengthen()
    this.latest = this.periodAt(time)
    return this.latest
  }

  private lengthen(): void {
    const shorter = this.periods.values()
    this.stepMs = STEPS.find((step) => step > this.stepMs) ?? this.stepMs * 2
    this.periods = new Map()
    for (const { start, requests, refused } of shorter) {
      const period = this.periodAt(start)
      period.requests += requests
      period.refused += refused
    }
  }

  private periodAt(time: number): Period {
    const start = this.startOf(time)
    const period = this.periods.get(start) ?? { start, requests: 0, refused: 0 }
    this.periods.set(start, period)
    return period
  }

  private startOf(time: number): number {
    return time - (time % this.stepMs)
  }
}

import type { Clock } from '../support/clock.js'
import { type Duration, duration } from '../support/duration.js'
import { wholeNumber } from '../support/options.js'

export interface ManualClock extends Clock {
  /** Lets time pass, and runs each timer that falls due at its own time. */
  advance(by: Duration): void
  /** Like `advance` for a later time. An earlier one steps the clock back. */
  set(epochMs: number): void
}

interface Timer {
  due: number
  callback: () => void
}

const LATEST_DATE = 8.64e15

/** A clock that moves only when it is told to. */
export function manualClock(startMs: number = Date.UTC(2027, 0, 1)): ManualClock {
  let now = wholeNumber(startMs, ['startMs'], 0, LATEST_DATE)
  const timers = new Set<Timer>()

  function nextDueBy(time: number): Timer | undefined {
    let next: Timer | undefined
    for (const timer of timers) {
      if (timer.due <= time && (next === undefined || timer.due < next.due)) next = timer
    }
    return next
  }

  function set(epochMs: number): void {
    wholeNumber(epochMs, ['epochMs'], 0, LATEST_DATE)
    // Timers measure time that passes, so a step back does not put them off.
    if (epochMs < now) for (const timer of timers) timer.due -= now - epochMs
    for (let timer = nextDueBy(epochMs); timer !== undefined; timer = nextDueBy(epochMs)) {
      timers.delete(timer)
      now = timer.due
      timer.callback()
    }
    now = epochMs
  }

  return {
    isExact: true,
    now: (): number => now,
    advance: (by: Duration): void => set(now + duration(by, ['by'], 0)),
    set,
    after(ms: number, callback: () => void): () => void {
      const timer = { due: now + Math.max(0, Math.ceil(ms)), callback }
      timers.add(timer)
      return () => timers.delete(timer)
    },
  }
}

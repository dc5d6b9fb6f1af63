import { setImmediate } from 'node:timers/promises'
import { memoryStore } from '../../src/index.js'
import { createPacer, type JobOptions, type PacerOptions } from '../../src/pacer/index.js'
import { manualClock, testStore } from '../../src/testing/index.js'

export { mostWithin } from '../../bench/pacer/evenness.js'

export const STORES = { memory: memoryStore, shared: testStore }

/** A pacer on a manual clock, with a record of when each job started. */
export function rig(
  options: Partial<PacerOptions> = {},
  makeStore: (typeof STORES)[keyof typeof STORES] = memoryStore,
) {
  const clock = manualClock()
  const origin = clock.now()
  const stalls = { ms: 0 }
  // Timers that fall due during a stall fire only when it ends.
  const after: typeof clock.after = (ms, callback) =>
    clock.after(ms, () => (stalls.ms > 0 ? clock.after(stalls.ms, callback) : callback()))
  const store = makeStore({ clock: { ...clock, after } })
  const another = (more: Partial<PacerOptions> = {}) =>
    createPacer({ name: 'test', rate: '10/s', store, ...options, ...more })
  const pacer = another()
  const starts: number[] = []
  const labels: unknown[] = []
  const elapsed = () => clock.now() - origin

  const job = (label?: unknown) => () => {
    starts.push(elapsed())
    labels.push(label)
    return label
  }
  const add = (count: number, jobOptions: JobOptions = {}, label?: unknown, to = pacer) =>
    Array.from({ length: count }, () => to.schedule(job(label), jobOptions))

  /** Lets time pass a millisecond at a time, so that a shared store's answers arrive at once. */
  async function pass(ms: number) {
    await setImmediate()
    for (let step = 0; step < ms; step++) {
      clock.advance(1)
      await setImmediate()
    }
  }

  async function stall(ms: number) {
    for (stalls.ms = ms; stalls.ms > 0; stalls.ms--) clock.advance(1)
    await pass(1)
  }

  const startsOf = (label: unknown) => starts.filter((_, index) => labels[index] === label)
  return { clock, store, pacer, another, starts, labels, startsOf, elapsed, job, add, pass, stall }
}

export function gaps(times: number[]) {
  return times.slice(1).map((time, index) => time - (times[index] as number))
}

/** A job that runs until the test ends it. */
export function openJob() {
  let end = () => {}
  const ended = new Promise<void>((resolve) => {
    end = resolve
  })
  const state = { hasStarted: false, end, run }
  function run() {
    state.hasStarted = true
    return ended
  }
  return state
}

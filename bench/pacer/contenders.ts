import Bottleneck from 'bottleneck'
import { createPacer } from 'headgate/pacer'
import PQueue from 'p-queue'
import pThrottle from 'p-throttle'

export type Schedule = (job: () => Promise<void>) => Promise<unknown>

/** Each is asked for `perSecond` jobs a second, in each of the ways that it offers. */
export const CONTENDERS: Record<string, (perSecond: number) => Schedule> = {
  headgate(perSecond: number): Schedule {
    const pacer = createPacer({ name: 'bench', rate: `${perSecond}/s` })
    return (job) => pacer.schedule(job)
  },
  bottleneck(perSecond: number): Schedule {
    const limiter = new Bottleneck({ minTime: 1000 / perSecond })
    return (job) => limiter.schedule(job)
  },
  'p-throttle, spaced': (perSecond: number): Schedule => throttled(1, 1000 / perSecond),
  'p-throttle, per second': (perSecond: number): Schedule => throttled(perSecond, 1000),
  'p-queue, spaced': (perSecond: number): Schedule => queued(1, 1000 / perSecond),
  'p-queue, per second': (perSecond: number): Schedule => queued(perSecond, 1000),
}

function throttled(limit: number, interval: number): Schedule {
  return pThrottle({ limit, interval, strict: true })((job: () => Promise<void>) => job())
}

function queued(intervalCap: number, interval: number): Schedule {
  const queue = new PQueue({ intervalCap, interval, strict: true })
  return (job) => queue.add(job)
}

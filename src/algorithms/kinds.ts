import { bucket } from './bucket.js'
import { fixedWindow } from './fixed-window.js'
import { slidingLog } from './sliding-log.js'
import { slidingWindow } from './sliding-window.js'
import { type Algorithm, Kind } from './types.js'

export function keepsEntries(kind: Kind): boolean {
  return kind === Kind.SlidingLog || kind === Kind.Lease
}

export function algorithmOf(kind: Kind): Algorithm {
  if (kind === Kind.SlidingWindow) return slidingWindow
  if (kind === Kind.TokenBucket || kind === Kind.LeakyBucket) return bucket
  return keepsEntries(kind) ? slidingLog : fixedWindow
}

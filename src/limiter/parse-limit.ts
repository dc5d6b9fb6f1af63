import { Kind } from '../algorithms/types.js'
import {
  DAY,
  duration,
  durationName,
  isDuration,
  parseDuration,
  SECOND,
} from '../support/duration.js'
import {
  checkOptions,
  invalid,
  isRecord,
  MAX_UNITS,
  type OptionPath,
  oneOf,
  text,
  wholeNumber,
} from '../support/options.js'
import { type Calendar, calendarOf } from './calendar.js'
import type { CalendarUnit } from './limit-spec.js'

/** What a limit's own fields say. */
interface Shape {
  /** Undefined for a rolling limit, whose algorithm depends on the other plans. */
  kind: Kind | undefined
  limit: number
  window: number
  /** The window as it appears in the counter's identity and in the default name. */
  period: string
  burst?: number
  queue?: number
  calendar?: Calendar
}

export interface ParsedLimit extends Shape {
  name: string
  isNamed: boolean
  per: string | undefined
  countsCalls: boolean
  path: OptionPath
}

export const ALGORITHMS = {
  'sliding-window': Kind.SlidingWindow,
  'sliding-log': Kind.SlidingLog,
  'fixed-window': Kind.FixedWindow,
  'anchored-window': Kind.AnchoredWindow,
  'token-bucket': Kind.TokenBucket,
  'leaky-bucket': Kind.LeakyBucket,
} as const
type AlgorithmName = keyof typeof ALGORITHMS

/** For headers and ban windows; the real length of a period comes from the calendar. */
const NOMINAL_MS: Record<CalendarUnit, number> = { day: DAY, week: 7 * DAY, month: 30 * DAY }
const DEFAULT_LEASE = 30 * SECOND
const SHARED_OPTIONS = ['name', 'per', 'counts']
const LONGEST_NAME = 100
const LONGEST_SHORTHAND = 100
const SHORTHAND = /^(\d{1,3}(?:[,_ ]\d{3})+|\d+)\s*(?:r|reqs?|requests?)?\s*(?:\/|per\b)(.+)$/i

/** Names appear in headers, metrics and store keys. */
export function parseName(value: unknown, path: OptionPath): string {
  const name = text(value, path).normalize()
  if (name.length <= LONGEST_NAME && name !== '*' && !/\p{Cc}|\p{Cs}/u.test(name)) return name
  throw invalid(path, `a name of at most ${LONGEST_NAME} printable characters, not "*"`, value)
}

/** Reads text such as `'100/min'`, `'5/15m'` or `'1,000 per hour'`. */
export function parseRate(value: string, path: OptionPath): { limit: number; window: number } {
  const match = value.length > LONGEST_SHORTHAND ? null : SHORTHAND.exec(value.trim())
  const limit = Number(match?.[1]?.replace(/\D/g, ''))
  const window = parseDuration(match?.[2] ?? '')
  if (limit <= MAX_UNITS && isDuration(window)) return { limit, window }
  throw invalid(path, 'a limit such as "100/min", "5/15m" or "1000 per hour"', value)
}

function concurrencyShape(spec: Record<string, unknown>, path: OptionPath): Shape {
  checkOptions(spec, ['concurrent', 'lease', 'name', 'per'], path)
  return {
    kind: Kind.Lease,
    limit: wholeNumber(spec.concurrent, [...path, 'concurrent']),
    window: duration(spec.lease ?? DEFAULT_LEASE, [...path, 'lease'], 100),
    period: 'concurrent',
  }
}

function calendarShape(spec: Record<string, unknown>, path: OptionPath): Shape {
  checkOptions(spec, ['limit', 'calendar', 'timeZone', ...SHARED_OPTIONS], path)
  const unit = oneOf(spec.calendar, ['day', 'week', 'month'], [...path, 'calendar'])
  const limit = wholeNumber(spec.limit, [...path, 'limit'])
  const timeZone = text(spec.timeZone ?? 'UTC', [...path, 'timeZone'])
  try {
    const calendar = calendarOf(unit, timeZone)
    return { kind: Kind.Calendar, limit, window: NOMINAL_MS[unit], period: unit, calendar }
  } catch {
    throw invalid([...path, 'timeZone'], 'an IANA time zone such as "Europe/Paris"', timeZone)
  }
}

function windowShape(spec: Record<string, unknown>, path: OptionPath): Shape {
  const names = Object.keys(ALGORITHMS) as AlgorithmName[]
  const kind =
    spec.algorithm === undefined
      ? undefined
      : ALGORITHMS[oneOf(spec.algorithm, names, [...path, 'algorithm'])]
  const known = ['algorithm', 'limit', 'window', ...SHARED_OPTIONS]
  if (kind === Kind.TokenBucket) known.push('burst')
  if (kind === Kind.LeakyBucket) known.push('queue')
  checkOptions(spec, known, path)

  const limit = wholeNumber(spec.limit, [...path, 'limit'])
  const window = duration(spec.window, [...path, 'window'])
  const shape: Shape = { kind, limit, window, period: durationName(window) }
  if (spec.burst !== undefined) shape.burst = wholeNumber(spec.burst, [...path, 'burst'], 1)
  if (spec.queue !== undefined) shape.queue = wholeNumber(spec.queue, [...path, 'queue'])
  return shape
}

function shapeOf(spec: Record<string, unknown>, path: OptionPath): Shape {
  if ('concurrent' in spec) return concurrencyShape(spec, path)
  return 'calendar' in spec ? calendarShape(spec, path) : windowShape(spec, path)
}

export function parseLimit(given: unknown, path: OptionPath): ParsedLimit {
  const spec: unknown = typeof given === 'string' ? parseRate(given, path) : given
  if (!isRecord(spec)) throw invalid(path, 'a limit such as "100/min" or { limit, window }', spec)
  const shape = shapeOf(spec, path)
  const per = spec.per === undefined ? undefined : parseName(spec.per, [...path, 'per'])
  const counts = oneOf(spec.counts ?? 'cost', ['cost', 'calls'], [...path, 'counts'])
  const defaultName = [per, counts === 'calls' ? counts : undefined, shape.period]
  return {
    ...shape,
    name: parseName(spec.name ?? defaultName.filter(Boolean).join('-'), [...path, 'name']),
    isNamed: spec.name !== undefined,
    per,
    countsCalls: counts === 'calls' || shape.kind === Kind.Lease,
    path,
  }
}

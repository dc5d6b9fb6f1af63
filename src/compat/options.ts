import type { NextFunction, Request, Response } from 'express'
import { DAY, duration, HOUR, MAX_DURATION, MINUTE, SECOND } from '../support/duration.js'
import { andThen, type MaybePromise } from '../support/maybe-promise.js'
import { callback, invalid, isRecord } from '../support/options.js'
import { DEFAULT_SUBNET, requestKey } from './address-key.js'
import { MemoryStore } from './memory-store.js'
import type { AugmentedRequest, Options, ValueDeterminingMiddleware } from './types.js'

const FUNCTIONS = ['handler', 'skip', 'keyGenerator', 'requestWasSuccessful'] as const

/** Reads an option that is a value, or a function that finds it for each request. */
export function valueFor<T>(
  option: T | ValueDeterminingMiddleware<T>,
  request: Request,
  response: Response,
): MaybePromise<T> {
  if (typeof option !== 'function') return option
  return (option as ValueDeterminingMiddleware<T>)(request, response)
}

/** Numbers often come from the environment, as text. */
function asNumber(value: unknown): number {
  if (typeof value === 'string' && value.trim() !== '') return Number(value)
  return typeof value === 'number' ? value : Number.NaN
}

/** A limit that is not a number would refuse nobody. */
export function readLimit(value: unknown): number {
  const limit = asNumber(value)
  if (Number.isNaN(limit)) throw invalid(['limit'], 'a number', value)
  return limit
}

function readWindow(value: unknown): number {
  const ms = Math.min(Math.ceil(asNumber(value)), MAX_DURATION)
  return duration(Number.isNaN(ms) ? value : ms, ['windowMs'])
}

function windowName(ms: number): string {
  if (ms < MINUTE) return `${ms / SECOND}sec`
  if (ms < HOUR) return `${ms / MINUTE}min`
  const [count, unit] = ms < DAY ? [ms / HOUR, 'hr'] : [ms / DAY, 'day']
  return `${count}${unit}${count > 1 ? 's' : ''}`
}

/** The functions read `current()` when they run, to see the options that took their place. */
function defaults(current: () => Options): Omit<Options, 'store'> {
  return {
    windowMs: MINUTE,
    limit: 5,
    message: 'Too many requests, please try again later.',
    statusCode: 429,
    legacyHeaders: true,
    standardHeaders: false,
    retryAfter: undefined,
    requestPropertyName: 'rateLimit',
    skipSuccessfulRequests: false,
    skipFailedRequests: false,
    ipv6Subnet: DEFAULT_SUBNET,
    passOnStoreError: false,
    validate: true,
    logger: console,
    skip: (): boolean => false,
    requestWasSuccessful: (_: Request, response: Response): boolean => response.statusCode < 400,

    keyGenerator(request: Request, response: Response): MaybePromise<string> {
      const subnet = valueFor(current().ipv6Subnet, request, response)
      return andThen(subnet, (bits) => requestKey(request, bits))
    },

    identifier(request: Request): string {
      const { requestPropertyName, windowMs } = current()
      const info = (request as AugmentedRequest)[requestPropertyName]
      return `${info?.limit}-in-${windowName(windowMs)}`
    },

    handler(request: Request, response: Response, _: NextFunction): MaybePromise<void> {
      const { statusCode, message } = current()
      response.status(statusCode)
      return andThen(valueFor<unknown>(message, request, response), (body) => {
        if (!response.writableEnded) response.send(body)
      })
    },
  }
}

const KNOWN = new Set([...Object.keys(defaults(() => ({}) as Options)), 'store', 'max', 'headers'])

export function isKnownOption(name: string): boolean {
  return KNOWN.has(name)
}

/** Fills in the defaults. Unknown options stay, since stores and handlers receive them all. */
export function readOptions(given: Partial<Options>): Options {
  if (!isRecord(given as unknown)) throw invalid([], 'an object', given)
  const defined = Object.fromEntries(Object.entries(given).filter(([, it]) => it !== undefined))
  const store = given.store ?? new MemoryStore()
  const options: Options = { ...defaults(() => options), ...defined, store }
  const limit = given.limit ?? given.max ?? options.limit
  options.limit = typeof limit === 'function' ? limit : readLimit(limit)
  options.windowMs = readWindow(options.windowMs)
  options.legacyHeaders = given.legacyHeaders ?? given.headers ?? true
  if (options.standardHeaders === true) options.standardHeaders = 'draft-6'
  for (const name of FUNCTIONS) callback(options[name], [name])
  const { logger } = options
  if (typeof logger?.error !== 'function' || typeof logger.warn !== 'function') {
    throw invalid(['logger'], 'an object with error() and warn()', logger)
  }
  return options
}

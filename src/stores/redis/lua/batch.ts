// What every step of one script call shares. Redis runs the script afresh each time.
import type { Request } from '../protocol.js'
import { ARGV, cjson, KEYS, redis, string, tonumber, type } from './runtime.js'

/** A store's own clock may stand still, so its keys outlive their counts by this much. */
const TEST_CLOCK_SLACK_MS = 3_600_000
/** Clients read integers exactly up to here. */
const LARGEST_PLAIN_NUMBER = 2 ** 52

function readServerTime(): number {
  const time = redis.call<[string, string]>('TIME')
  return (tonumber(time[0]) as number) * 1000 + Math.floor((tonumber(time[1]) as number) / 1000)
}

export const request = cjson.decode<Request>(ARGV[0] as string)
export const serverTime = readServerTime()
export const now = request.now ?? serverTime
export const reply: (number | string)[] = [serverTime, 0]

let keysTaken = 0

/** Uses up `count` keys, and returns the index of the first. */
export function takeKeys(count: number): number {
  keysTaken += count
  return keysTaken - count
}

export function takeKey(): string {
  return KEYS[takeKeys(1)] as string
}

/** Lua's own conversion keeps only 14 digits. */
export function digits(whole: number): string {
  return string.format('%d', whole)
}

/** For a number that may be too large for an integer reply. */
export function wide(value: number): number | string {
  if (value === Infinity) return 'Infinity'
  return Math.abs(value) < LARGEST_PLAIN_NUMBER ? value : string.format('%.17g', value)
}

/** The server's time at which to expire a key that is needed until `time`. */
export function expiryText(time: number): string {
  return digits(request.now === undefined ? time : time - now + serverTime + TEST_CLOCK_SLACK_MS)
}

/** Runs a command on one key. A key of the wrong type is deleted, and the command run again. */
export function healing<Reply>(command: string, key: string, ...args: string[]): Reply {
  const result = redis.pcall<Reply>(command, key, ...args)
  const error = type(result) === 'table' ? (result as { err?: string }).err : undefined
  if (error === undefined) return result as Reply
  if (string.sub(error, 1, 9) === 'WRONGTYPE') redis.call('DEL', key)
  return redis.call<Reply>(command, key, ...args)
}

// Marks are one sorted set of ids, scored by when each ends and what it is. Their labels, which
// decisions never need, are a hash beside it.
import {
  Answer,
  type ClearMarkStep,
  type ListMarksStep,
  MarkCode,
  type SetMarkStep,
  SetResult,
} from '../protocol.js'
import { digits, expiryText, healing, now, reply, takeKey } from './batch.js'
import { LAST_SECOND } from './cell.js'
import { redis, type Score, tonumber } from './runtime.js'

/** A score is the end time multiplied by this, plus a `MarkCode`. */
const CODES = 4
const PRUNED_AT_ONCE = '100'
const LISTED_AT_ONCE = '500'

/** A mark's code and time left. A mark that is missing or over has no time left. */
function readScore(score: Score | undefined): LuaMultiReturn<[MarkCode, number]> {
  const value = tonumber(score) ?? 0
  const code = value % CODES
  const end = (value - code) / CODES
  if (code % 1 !== 0 || code > MarkCode.Exempt || end > LAST_SECOND * 1000) return $multi(0, 0)
  return $multi(code, end - now)
}

/** Replies with the first live mark among `count` scores from `first`, if there is one. */
export function showMark(scores: Score[], first: number, count: number): boolean {
  for (let gate = 0; gate < count; gate++) {
    const score = scores[first + gate]
    if (score !== false) {
      const [code, remainingMs] = readScore(score)
      if (remainingMs > 0) {
        reply.push(Answer.Marked)
        reply.push(gate)
        reply.push(code)
        reply.push(remainingMs)
        return true
      }
    }
  }
  return false
}

/** How many of `most` decisions in a row, with `gates` scores each from `first`, have no score. */
export function countUnmarked(scores: Score[], first: number, gates: number, most: number): number {
  for (const gate of $range(0, most * gates - 1)) {
    if (scores[first + gate] !== false) return Math.floor(gate / gates)
  }
  return most
}

function forget(marks: string, labels: string | undefined, ids: string[]): void {
  if (ids.length === 0) return
  redis.call('ZREM', marks, ...ids)
  if (labels !== undefined) healing('HDEL', labels, ...ids)
}

/** Lets the keys expire with their last mark, so that decisions stop looking for any. */
function expireWithLastMark(marks: string, labels: string | undefined): void {
  const highest = digits(LAST_SECOND * 1000 * CODES)
  const options = ['WITHSCORES', 'LIMIT', '0', '1']
  const last = redis.call<string[]>('ZREVRANGEBYSCORE', marks, highest, '0', ...options)
  const expiresAt = expiryText(Math.floor((tonumber(last[1]) ?? 0) / CODES))
  redis.call('PEXPIREAT', marks, expiresAt)
  if (labels !== undefined) redis.call('PEXPIREAT', labels, expiresAt)
}

export function setMark(step: SetMarkStep): SetResult {
  const marks = takeKey()
  const labels = step.label === undefined ? undefined : takeKey()
  const over = digits((now + 1) * CODES - 1)
  const page = ['LIMIT', '0', PRUNED_AT_ONCE]
  forget(marks, labels, healing<string[]>('ZRANGEBYSCORE', marks, '-inf', over, ...page))

  const [, remainingMs] = readScore(redis.call<Score>('ZSCORE', marks, step.id))
  if (remainingMs > 0) {
    if (step.code === MarkCode.Ban) return SetResult.AlreadyMarked
  } else if (redis.call<number>('ZCOUNT', marks, `(${over}`, '+inf') >= step.capacity) {
    return SetResult.Full
  }
  redis.call('ZADD', marks, digits((now + step.forMs) * CODES + step.code), step.id)
  if (labels !== undefined) healing('HSET', labels, step.id, step.label as string)
  expireWithLastMark(marks, labels)
  return SetResult.Set
}

export function clearMark(step: ClearMarkStep): boolean {
  const marks = takeKey()
  const labels = step.hasLabels ? takeKey() : undefined
  const [code, remainingMs] = readScore(healing<Score>('ZSCORE', marks, step.id))
  for (const wanted of step.codes) {
    if (remainingMs > 0 && code === wanted) {
      forget(marks, labels, [step.id])
      expireWithLastMark(marks, labels)
      return true
    }
  }
  return false
}

export function listMarks(step: ListMarksStep): void {
  const marks = takeKey()
  const labels = takeKey()
  const page = healing<[string, string[]]>('ZSCAN', marks, step.cursor, 'COUNT', LISTED_AT_ONCE)
  const found = page[1]
  const ids: string[] = []
  for (let i = 0; i < found.length; i += 2) ids.push(found[i] as string)
  reply.push(page[0])
  reply.push(ids.length)
  if (ids.length === 0) return
  const texts = healing<(string | false)[]>('HMGET', labels, ...ids)
  for (let i = 0; i < ids.length; i++) {
    const [code, remainingMs] = readScore(found[2 * i + 1])
    reply.push(ids[i] as string)
    reply.push(code)
    reply.push(remainingMs)
    reply.push(texts[i] || '')
  }
}

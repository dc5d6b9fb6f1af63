// A record is one string that holds a subject's counters of one limiter, except logs and leases.
// Each is read once, and written once at the end if it changed.
import { expiryText, request } from './batch.js'
import { KEYS, redis } from './runtime.js'

/** One counter of a record. */
export type Slot = [id: number, expiry: number, at: number, used: number, carry: number]

export const SLOT = '<ddddd'
export const SLOT_BYTES = 40
const FEW_KEYS = 16

/** A small call has time to set every expiry again, which heals a key that lost its own. */
export const setsEveryExpiry = KEYS.length <= FEW_KEYS || request.now !== undefined
export const changedRecords = new LuaMap<string, string>()
/** The last second of each changed record that cannot be written in place. */
export const newExpiries = new LuaMap<string, number>()
let firstRead: (string | false)[] | undefined

/** What each of the keys held when the script began. Any type but a string reads as `false`. */
export function storedRecords(): (string | false)[] {
  firstRead ??= redis.call<(string | false)[]>('MGET', ...KEYS)
  return firstRead
}

export function saveRecords(): void {
  // Keys written together mostly expire together, and formatting a number is slow.
  let formatted = 0
  let expiresAt = ''
  for (const [key, bytes] of changedRecords) {
    const expiry = newExpiries.get(key)
    if (expiry === undefined) {
      redis.call('SETRANGE', key, '0', bytes)
    } else if (expiry === 0) {
      redis.call('DEL', key)
    } else {
      if (expiry !== formatted) expiresAt = expiryText(expiry * 1000)
      formatted = expiry
      redis.call('SET', key, bytes, 'PXAT', expiresAt)
    }
  }
}

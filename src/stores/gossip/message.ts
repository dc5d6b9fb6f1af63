// What nodes say to each other: a list of whole numbers, each as a little-endian double.
import { MAX_DURATION } from '../../support/duration.js'
import type { Total } from './count.js'

/** For each origin, the number up to which none of its messages is missing. */
export type Coverage = readonly (readonly [origin: number, through: number])[]

export interface Message {
  readonly origin: number
  /** Counts an origin's messages from 1, so that a missed one shows. */
  readonly serial: number
  /** The origin that is asked to repeat all it knows, or 0. */
  readonly asks: number
  /** Ends such a repeat, which began with this message number and is as good as `coverage`. Or 0. */
  readonly repeatedFrom: number
  readonly coverage: Coverage
  readonly totals: readonly Total[]
}

export const MOST_TOTALS = 1000
export const MOST_ORIGINS = 1000

const NUMBER_BYTES = 8
const HEADER_NUMBERS = 5
const TOTAL_NUMBERS = 8

function bytesFor(origins: number, totals: number): number {
  return (HEADER_NUMBERS + 2 * origins + TOTAL_NUMBERS * totals) * NUMBER_BYTES
}

export function encode(message: Message): Uint8Array {
  const { coverage, totals } = message
  const view = new DataView(new ArrayBuffer(bytesFor(coverage.length, totals.length)))
  let offset = 0
  function put(value: number): void {
    view.setFloat64(offset, value, true)
    offset += NUMBER_BYTES
  }
  const header = [message.origin, message.serial, message.asks, message.repeatedFrom]
  for (const value of [...header, coverage.length, ...coverage.flat()]) put(value)
  for (const total of totals) {
    put(total.high >>> 0)
    put(total.low >>> 0)
    put(total.end)
    put(total.expiresAt)
    put(total.limit)
    put(total.origin)
    put(total.charged)
    put(total.refunded)
  }
  return new Uint8Array(view.buffer)
}

/** Returns nothing if any part is malformed. */
export function decode(bytes: Uint8Array): Message | undefined {
  if (bytes.length < bytesFor(0, 0)) return undefined
  const view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length)
  let offset = 0
  let isSound = true
  function next(least = 0, most = Number.MAX_SAFE_INTEGER): number {
    const value = view.getFloat64(offset, true)
    offset += NUMBER_BYTES
    isSound &&= Number.isInteger(value) && value >= least && value <= most
    return value
  }

  const origin = next(1)
  const serial = next(1)
  const asks = next()
  const repeatedFrom = next(0, serial)
  const origins = next(0, MOST_ORIGINS)
  const count = (bytes.length - bytesFor(origins, 0)) / (TOTAL_NUMBERS * NUMBER_BYTES)
  if (!isSound || !Number.isInteger(count) || count < 0 || count > MOST_TOTALS) return undefined

  const coverage = Array.from({ length: origins }, () => [next(1), next()] as const)
  const totals = Array.from({ length: count }, (): Total => {
    const high = next(0, 0xffffffff) | 0
    const low = next(0, 0xffffffff) | 0
    const end = next()
    const expiresAt = next(end, end + MAX_DURATION)
    return {
      high,
      low,
      end,
      expiresAt,
      limit: next(),
      origin: next(1),
      charged: next(),
      refunded: next(),
    }
  })
  return isSound ? { origin, serial, asks, repeatedFrom, coverage, totals } : undefined
}

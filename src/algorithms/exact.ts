// Limit times window passes 2^53 at 3.5 million a month, so every scaling goes through here.
// Arguments are whole and not negative; the divisor is from 1 to 2^52.

const MAX_EXACT = 9007199254740991

interface Division {
  quotient: number
  remainder: number
}

/** Binary long multiplication that reduces by `divisor` at every step, so nothing is rounded. */
function divideLargeProduct(a: number, b: number, divisor: number): Division {
  let stepQuotient = Math.floor(a / divisor)
  let stepRemainder = a - stepQuotient * divisor
  let quotient = 0
  let remainder = 0
  let bits = b
  while (bits > 0) {
    if (bits % 2 === 1) {
      quotient += stepQuotient
      remainder += stepRemainder
      if (remainder >= divisor) {
        quotient += 1
        remainder -= divisor
      }
    }
    stepQuotient *= 2
    stepRemainder *= 2
    if (stepRemainder >= divisor) {
      stepQuotient += 1
      stepRemainder -= divisor
    }
    bits = Math.floor(bits / 2)
  }
  return { quotient, remainder }
}

/** `a * b / divisor`, rounded down. Exact whenever the result is below 2^53. */
export function mulDiv(a: number, b: number, divisor: number): number {
  const product = a * b
  if (product <= MAX_EXACT) return Math.floor(product / divisor)
  return divideLargeProduct(a, b, divisor).quotient
}

/** `a * b / divisor`, rounded up. */
export function mulDivUp(a: number, b: number, divisor: number): number {
  const product = a * b
  if (product <= MAX_EXACT) return Math.ceil(product / divisor)
  const { quotient, remainder } = divideLargeProduct(a, b, divisor)
  return remainder > 0 ? quotient + 1 : quotient
}

/** The remainder of `a * b / divisor`. */
export function mulMod(a: number, b: number, divisor: number): number {
  const product = a * b
  if (product <= MAX_EXACT) return product - Math.floor(product / divisor) * divisor
  return divideLargeProduct(a, b, divisor).remainder
}

/** When the clock-aligned window that holds `time` ends. */
export function windowEnd(time: number, window: number): number {
  return (Math.floor(time / window) + 1) * window
}

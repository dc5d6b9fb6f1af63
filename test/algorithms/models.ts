// Plain reference models. Each keeps every charge, and works out the use in BigInt from scratch.

export interface Charge {
  at: number
  units: number
}

export interface Numbers {
  limit: number
  window: number
  capacity: number
}

const total = (charges: Charge[]) => charges.reduce((sum, it) => sum + BigInt(it.units), 0n)

function inWindow(charges: Charge[], window: number, index: number) {
  return total(charges.filter((it) => Math.floor(it.at / window) === index))
}

function bucketLevel(charges: Charge[], { limit, window }: Numbers, now: number) {
  let level = 0n
  let last = charges[0]?.at ?? now
  for (const { at, units } of [...charges, { at: now, units: 0 }]) {
    const drained = level - BigInt(at - last) * BigInt(limit)
    level = (drained > 0n ? drained : 0n) + BigInt(units) * BigInt(window)
    last = at
  }
  return level
}

/** What is in use at `now`, in units times the window, so that no fraction is lost. */
export const USE = {
  'fixed-window': (charges: Charge[], { window }: Numbers, now: number) =>
    inWindow(charges, window, Math.floor(now / window)) * BigInt(window),

  'sliding-log': (charges: Charge[], { window }: Numbers, now: number) =>
    total(charges.filter((it) => it.at > now - window)) * BigInt(window),

  'sliding-window': (charges: Charge[], { window }: Numbers, now: number) => {
    const index = Math.floor(now / window)
    const previous = inWindow(charges, window, index - 1) * BigInt((index + 1) * window - now)
    return previous + inWindow(charges, window, index) * BigInt(window)
  },

  'token-bucket': bucketLevel,
  'leaky-bucket': bucketLevel,
}

export function modelAllows(algorithm, charges: Charge[], numbers: Numbers, now, cost) {
  const use = USE[algorithm](charges, numbers, now)
  if (algorithm === 'leaky-bucket' && use === 0n && cost <= numbers.limit) return true
  return (
    use + BigInt(cost) * BigInt(numbers.window) <= BigInt(numbers.capacity) * BigInt(numbers.window)
  )
}

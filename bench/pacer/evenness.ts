/** The most of `times`, which are in order, that fall within any `windowMs`. */
export function mostWithin(times: readonly number[], windowMs: number): number {
  let most = 0
  let first = 0
  times.forEach((time, last) => {
    while (time - (times[first] as number) >= windowMs) first += 1
    most = Math.max(most, last - first + 1)
  })
  return most
}

/** Events a second, from the first of `times` to the last. */
export function overallRate(times: readonly number[]): number {
  return (1000 * (times.length - 1)) / ((times.at(-1) as number) - (times[0] as number))
}

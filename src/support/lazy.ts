/** Returns a function that calls `make` the first time, and gives that result from then on. */
export function lazy<T extends {}>(make: () => T): () => T {
  let value: T | undefined
  return () => {
    value ??= make()
    return value
  }
}

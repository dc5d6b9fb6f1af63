import type { IncomingMessage } from 'node:http'

/**
 * Express swaps each request's prototype, after which V8 builds a new hidden class for every
 * property that is added, and misses its caches on every read: microseconds each. Deleting a
 * property turns the request into a hash table, which has neither cost.
 */
export function quicken(request: IncomingMessage): void {
  const { url } = request
  delete request.url
  request.url = url
}

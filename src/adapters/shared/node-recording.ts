import type { ServerResponse } from 'node:http'
import type { Recorder, SentHeaders } from '../../http/exchange.js'

/** `writeHead` takes an object, a list of pairs, or names and values in turn. */
function entriesOf(given: unknown): [string, SentHeaders[string]][] {
  if (!Array.isArray(given)) return typeof given === 'object' ? Object.entries(given ?? {}) : []
  if (Array.isArray(given[0])) return given
  return given.flatMap((name, index) => (index % 2 === 0 ? [[name, given[index + 1]]] : []))
}

function withGiven(set: SentHeaders, given: unknown): SentHeaders {
  const added: Record<string, string[]> = Object.create(null)
  for (const [spelling, value] of entriesOf(given)) {
    const name = spelling.toLowerCase()
    added[name] = [...(added[name] ?? []), ...[value].flat().map(String)]
  }
  return { ...set, ...added }
}

/**
 * Feeds `recorder` what the handler sends. The headers are read before earlier middleware, such
 * as compression, changes them, so that they describe the same bytes.
 */
export function recordResponse(response: ServerResponse, recorder: Recorder): void {
  const { writeHead, write, end } = response
  let isWanted: boolean | undefined

  function record([chunk, encoding]: unknown[]): void {
    isWanted ??= recorder.start(response.statusCode, response.getHeaders())
    if (isWanted && chunk instanceof Uint8Array) isWanted = recorder.write(chunk)
    if (isWanted && typeof chunk === 'string') {
      const named = typeof encoding === 'string' ? (encoding as BufferEncoding) : undefined
      isWanted = recorder.write(Buffer.from(chunk, named))
    }
  }

  response.writeHead = ((...args: [number, ...unknown[]]): ServerResponse => {
    isWanted ??= recorder.start(args[0], withGiven(response.getHeaders(), args.at(-1)))
    return Reflect.apply(writeHead, response, args)
  }) as ServerResponse['writeHead']

  response.write = ((...args: unknown[]): boolean => {
    record(args)
    return Reflect.apply(write, response, args)
  }) as ServerResponse['write']

  response.end = ((...args: unknown[]): ServerResponse => {
    record(args)
    const ended = Reflect.apply(end, response, args)
    if (isWanted && !response.destroyed) recorder.end(response.getHeaders())
    isWanted = false
    return ended
  }) as ServerResponse['end']
}

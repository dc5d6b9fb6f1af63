import { invalid, oneOrMany } from '../support/options.js'
import type { Reply, RequestView } from './exchange.js'
import type { PolicySettings } from './options.js'

export function isPreflight(request: RequestView): boolean {
  return (
    request.method === 'OPTIONS' &&
    request.header('origin') !== undefined &&
    request.header('access-control-request-method') !== undefined
  )
}

function parseOrigin(value: string, path: readonly (string | number)[]): string {
  const origin = URL.canParse(value) ? new URL(value).origin : 'null'
  if (origin === 'null') throw invalid(path, 'an origin such as "https://app.example.com"', value)
  return origin
}

/** Returns a function that lets the page which sent a request read its refusal. */
export function refusalSharer(
  cors: PolicySettings['cors'],
): (request: RequestView, reply: Reply) => void {
  if (cors === false) return () => {}
  const withCredentials = new Set(oneOrMany(cors, ['cors'], parseOrigin))

  return (request, { headers }) => {
    const origin = request.header('origin')
    if (origin === undefined) return
    const exposed = [request.responseHeader?.('access-control-expose-headers') ?? []]
    headers['Access-Control-Expose-Headers'] = [...exposed.flat(), ...Object.keys(headers)].join(
      ', ',
    )
    // The application's own CORS middleware has the last word, if it ran first.
    if (request.responseHeader?.('access-control-allow-origin') !== undefined) return
    const isListed = withCredentials.has(origin)
    headers['Access-Control-Allow-Origin'] = isListed ? origin : '*'
    if (isListed) headers['Access-Control-Allow-Credentials'] = 'true'
  }
}

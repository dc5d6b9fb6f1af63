import { PassThrough } from 'node:stream'
import type { ProxiedRequest } from './request.js'

/** The request's body as a stream that the upstream may destroy without cutting off the client. */
export function streamedBody(request: ProxiedRequest): PassThrough {
  request.inviteBody()
  const upload = new PassThrough()
  // An upstream may answer before it has read everything. The rest is then discarded.
  upload.on('close', () => request.carrier.unpipe().resume()).on('error', () => {})
  return request.carrier.pipe(upload)
}

/** Most bodies arrive whole with their headers, and need no stream. */
export function arrivedBody({ carrier }: ProxiedRequest): Buffer | undefined {
  if (carrier.readableLength !== Number(carrier.headers['content-length'])) return undefined
  const body: Buffer = carrier.read()
  carrier.resume()
  return body
}

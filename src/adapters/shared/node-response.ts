import type { ServerResponse } from 'node:http'
import type { Admission, HeaderMap, Reply, ResponseHead, Work } from '../../http/exchange.js'
import { recordResponse } from './node-recording.js'

function setHeaders(response: ServerResponse, headers: HeaderMap): void {
  for (const name in headers) response.setHeader(name, headers[name] as string)
}

export function sendReply(response: ServerResponse, { status, headers, body }: Reply): void {
  response.statusCode = status
  setHeaders(response, headers)
  response.end(body)
}

export function headOf(response: ServerResponse): ResponseHead {
  return { status: response.statusCode, header: (name) => response.getHeader(name)?.toString() }
}

/**
 * Ends `work` when the handler ends the response. No event says so once the client has left, and
 * freeing a slot when the socket closes would let a client start any number of queries.
 */
export function followResponse(response: ServerResponse, work: Work): void {
  const { end } = response
  response.end = function (this: ServerResponse, ...args: unknown[]): ServerResponse {
    work.end(headOf(response))
    return Reflect.apply(end, this, args)
  } as ServerResponse['end']
  response.once('close', () => work.abandon())
}

/** Carries out an admission. Returns whether the handler should run. */
export function obey(response: ServerResponse, admission: Admission): boolean {
  const { reply, headers, work, recorder } = admission
  // While a shared store was answering, the client may have left or a timeout may have replied.
  if (response.writableEnded || response.destroyed) {
    work?.end(undefined)
    return false
  }
  if (reply !== undefined) {
    if (response.headersSent) response.destroy()
    else sendReply(response, reply)
    return false
  }
  if (headers !== undefined && !response.headersSent) setHeaders(response, headers)
  if (work !== undefined) followResponse(response, work)
  if (recorder !== undefined) recordResponse(response, recorder)
  return true
}

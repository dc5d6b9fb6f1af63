import type { Request, RequestHandler } from 'express'
import { protect as protectNode } from './node.js'
import type { Protection, ProtectOptions } from './shared/protection.js'

export type {} from './node.js'

/** Middleware for Express 4 and 5. Handlers find the decision in `req.headgate`. */
export function protect(options: ProtectOptions<Request>): RequestHandler & Protection<Request> {
  return protectNode<Request>(options)
}

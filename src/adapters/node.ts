import type { IncomingMessage, ServerResponse } from 'node:http'
import type { Admission } from '../http/exchange.js'
import type { Decision } from '../limiter/decision.js'
import { isPromise, type MaybePromise } from '../support/maybe-promise.js'
import { NodeRequest } from './shared/node-request.js'
import { obey } from './shared/node-response.js'
import { type Protection, type ProtectOptions, protection } from './shared/protection.js'

declare module 'node:http' {
  interface IncomingMessage {
    /** The decision on this request, once a policy has counted it. */
    headgate?: Decision
  }
}

export interface NodeGuard<Request> {
  /** As middleware: calls `next` if the request may go on, or with the error that stopped it. */
  (request: Request, response: ServerResponse, next: (error?: unknown) => void): void
  /** Resolves to whether the request may go on. If not, it has been answered. */
  (request: Request, response: ServerResponse): Promise<boolean>
}

function proceed(
  request: IncomingMessage,
  response: ServerResponse,
  admission: Admission,
): boolean {
  if (admission.decision !== undefined) request.headgate = admission.decision
  return obey(response, admission)
}

export function protect<Request extends IncomingMessage = IncomingMessage>(
  options: ProtectOptions<Request>,
): NodeGuard<Request> & Protection<Request> {
  return protection(options, (policy) => {
    function admit(request: Request, response: ServerResponse): MaybePromise<boolean> {
      // Connect and Express cut the mount path off `url`.
      const target = (request as { originalUrl?: string }).originalUrl ?? (request.url as string)
      const admission = policy.admit(new NodeRequest(request, request, response, target))
      if (isPromise(admission)) return admission.then((it) => proceed(request, response, it))
      return proceed(request, response, admission)
    }

    function guard(
      request: Request,
      response: ServerResponse,
      next?: (error?: unknown) => void,
    ): Promise<boolean> | undefined {
      if (next === undefined) return new Promise((resolve) => resolve(admit(request, response)))
      let mayProceed: MaybePromise<boolean>
      try {
        mayProceed = admit(request, response)
      } catch (error) {
        return void next(asError(error))
      }
      if (isPromise(mayProceed)) {
        mayProceed.then(
          (isAllowed) => isAllowed && next(),
          (error) => next(asError(error)),
        )
      } else if (mayProceed) {
        next()
      }
      return undefined
    }

    return guard as NodeGuard<Request>
  })
}

/** `next()` with nothing, or with `'route'`, would run the handler. */
function asError(thrown: unknown): unknown {
  return typeof thrown === 'object' && thrown !== null ? thrown : new Error(String(thrown))
}

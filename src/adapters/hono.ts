import type { Context, Env, MiddlewareHandler, Next } from 'hono'
import type { Admission, Body, HeaderMap, Reply } from '../http/exchange.js'
import type { Decision } from '../limiter/decision.js'
import { isPromise } from '../support/maybe-promise.js'
import { callback, checkOptions } from '../support/options.js'
import { type Protection, type ProtectOptions, protection } from './shared/protection.js'
import { peerOf, WebRequest } from './shared/web-request.js'
import { follow, responseOf, withHeaders } from './shared/web-response.js'

declare module 'hono' {
  interface ContextVariableMap {
    /** The decision on this request, once a policy has counted it. */
    headgate: Decision | undefined
  }
}

export interface HonoOptions<E extends Env = Env> {
  /** The connection's address, on a runtime other than Node, Bun, Deno and Workers. */
  peer?(context: Context<E>): string | undefined
}

/** What `@hono/node-server` puts in `env`. Its own headers are far cheaper than `Headers`. */
interface NodeBindings {
  incoming?: { headers: Record<string, string | undefined> }
  outgoing?: {
    headersSent: boolean
    destroyed: boolean
    setHeader(name: string, value: string): void
  }
}

function bindingsOf(context: Context): NodeBindings {
  return context.env ?? {}
}

class HonoRequest<E extends Env> extends WebRequest<Context<E>> {
  override header(name: string): string | undefined {
    const headers = bindingsOf(this.native).incoming?.headers
    return headers === undefined ? super.header(name) : headers[name]
  }

  responseHeader(name: string): string | undefined {
    return this.native.res.headers.get(name) ?? undefined
  }

  override async body(maxBytes: number): Promise<Body> {
    if (!this.request.bodyUsed) return super.body(maxBytes)
    // Hono keeps a body that earlier middleware has read.
    const bytes = new Uint8Array(await this.native.req.arrayBuffer())
    return bytes.length > maxBytes ? { isTooLarge: true } : { bytes }
  }
}

/** Assigning over a response would merge the old one's headers into the new. */
function replaceResponse(context: Context, response: Response): void {
  if (response === context.res) return
  context.res = undefined
  context.res = response
}

function refuse(context: Context, reply: Reply): void {
  replaceResponse(context, responseOf(reply, [...context.res.headers]))
}

/** Returns whether there was a Node response to write them on. */
function setNodeHeaders(context: Context, headers: HeaderMap): boolean {
  const { outgoing } = bindingsOf(context)
  if (outgoing === undefined || outgoing.headersSent) return false
  for (const name in headers) outgoing.setHeader(name, headers[name] as string)
  return true
}

async function runHandler(context: Context, admission: Admission, next: Next): Promise<void> {
  const { decision, headers, work, recorder } = admission
  if (work === undefined && recorder === undefined) {
    await next()
  } else {
    if (bindingsOf(context).outgoing?.destroyed) work?.abandon()
    const handle = (): Promise<Response> => next().then(() => context.res)
    replaceResponse(context, await follow(context.req.raw, admission, handle))
  }
  // A tighter policy after this one has written its own headers.
  if (headers === undefined || context.get('headgate') !== decision) return
  if (!setNodeHeaders(context, headers)) replaceResponse(context, withHeaders(context.res, headers))
}

/** Hono middleware, for any runtime. Handlers find the decision in `c.get('headgate')`. */
export function protect<E extends Env = Env>(
  options: ProtectOptions<Context<E>>,
  runtime: HonoOptions<E> = {},
): MiddlewareHandler<E> & Protection<Context<E>> {
  checkOptions(runtime, ['peer'], [])
  const peer = callback(runtime.peer, ['peer']) ?? ((it: Context<E>) => peerOf(it.req.raw, it.env))
  return protection(options, (policy): MiddlewareHandler<E> => {
    return async (context, next) => {
      const admitted = policy.admit(new HonoRequest(context, context.req.raw, peer(context)))
      const admission = isPromise(admitted) ? await admitted : admitted
      if (admission.decision !== undefined) (context as Context).set('headgate', admission.decision)
      if (admission.reply === undefined) await runHandler(context, admission, next)
      else refuse(context, admission.reply)
    }
  })
}

import { buildConnector, type Dispatcher, Pool } from 'undici'
import type { Settings } from '../settings.js'

const SCHEME_AND_HOST = /^https?:\/\/[^/\\?#]*/i
/** Two dots that some backend would read as a step up, in the part before the query. */
const STEP_UP = /^[^?]*?(?:[/\\]|%(?:25)?(?:2f|5c))(?:\.|%(?:25)?2e){2}(?![\w.~-])/i

export type Sender = Pick<Upstream, 'dispatch'>

/** The backend, and the connections to it. */
export class Upstream {
  readonly url: URL
  private readonly pool: Pool
  private readonly basePath: string

  constructor({ upstream, timeouts }: Settings) {
    this.url = upstream as URL
    this.basePath = this.url.pathname.replace(/\/+$/, '')
    const connect = buildConnector({ timeout: timeouts.connect })
    this.pool = new Pool(this.url.origin, {
      // The certificate is checked against the upstream's own name, never a client's `Host`.
      connect: (options: buildConnector.Options, done: buildConnector.Callback): void =>
        connect({ ...options, servername: undefined }, done),
      headersTimeout: timeouts.upstream,
      bodyTimeout: timeouts.upstreamIdle,
      maxHeaderSize: 64 * 1024,
    })
  }

  /** The upstream's path for a request target, or nothing if there is none. */
  pathFor(target: string): string | undefined {
    let path = target
    if (!target.startsWith('/')) {
      if (!SCHEME_AND_HOST.test(target)) return undefined
      path = target.replace(SCHEME_AND_HOST, '').replace(/^\/?/, '/')
    }
    if (this.basePath === '') return path
    return STEP_UP.test(path) ? undefined : this.basePath + path
  }

  dispatch(options: Dispatcher.DispatchOptions, handler: Dispatcher.DispatchHandler): void {
    this.pool.dispatch(options, handler)
  }

  destroy(): Promise<void> {
    return this.pool.destroy()
  }
}

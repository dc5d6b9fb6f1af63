import { vi } from 'vitest'
import { memoryStore } from '../../src/index.js'
import { manualClock, testStore } from '../../src/testing/index.js'
import { type Sent, send, serve, statuses } from '../support/net.js'
import { type Answer, type Call, type Framework, headerOf } from './frameworks.js'

export const START_SECONDS = Date.UTC(2027, 0, 1) / 1000

export interface Setup {
  handle?(call: Call): Partial<Answer> | Promise<Partial<Answer>>
  /** Use a store that answers later and can fail. */
  isShared?: boolean
  /** Makes the list of middleware from the guards. */
  arrange?(guards)
}

/** Serves one policy, or several in a row, on a manual clock. */
export async function startApp(framework: Framework, policies, setup: Setup = {}) {
  const clock = manualClock(START_SECONDS * 1000)
  const store = setup.isShared ? testStore({ clock }) : memoryStore({ clock })
  const warnings: string[] = []
  const logger = { warn: (message) => warnings.push(message) }
  const guards = [policies].flat().map((it) => framework.protect({ store, logger, ...it }))
  const calls: Call[] = []
  const server = await framework.build(setup.arrange?.(guards) ?? guards, async (call) => {
    calls.push(call)
    return { status: 200, headers: {}, body: 'ok', ...(await setup.handle?.(call)) }
  })
  let closed = 0
  server.on('connection', (socket) => socket.on('close', () => closed++))
  const url = await serve(server)
  const get = (path = '/', headers = {}, sent: Sent = {}) => send(url, path, { headers, ...sent })

  return {
    ...{ url, clock, store, warnings, calls, get, guard: guards[0] },
    /** The statuses of requests in turn. Each is a path, or headers for `/`. */
    statuses: (...requests) =>
      statuses(requests.map((it) => () => (typeof it === 'string' ? get(it) : get('/', it)))),
    /** Sends a request, hangs up once `isReady`, and waits until the server has noticed. */
    async leave(path: string, isReady: () => boolean) {
      const controller = new AbortController()
      const sending = get(path, {}, { signal: controller.signal }).catch(() => {})
      await until(isReady)
      const before = closed
      controller.abort()
      await sending
      await until(() => closed > before)
    },
  }
}

export type Start = (policies, setup?: Setup) => ReturnType<typeof startApp>

export function until(condition: () => unknown) {
  return vi.waitUntil(condition, { interval: 2, timeout: 30_000 })
}

/** A promise that the test resolves. */
export function latch() {
  let open = () => {}
  const opened = new Promise<void>((resolve) => {
    open = resolve
  })
  return { open, opened }
}

export const from = (address: string) => ({ 'x-forwarded-for': address })

/** Stands for real authentication: only tokens that start with `valid-` name a user. */
export function identify(native) {
  const [, user, plan] = /^valid-(\w+)(?:-(\w+))?$/.exec(headerOf(native, 'x-token') ?? '') ?? []
  return user === undefined ? undefined : { user, plan }
}

export const as = (user: string) => ({ 'x-token': `valid-${user}` })

export const limitHeaders = ({ headers }) =>
  Object.fromEntries(Object.entries(headers).filter(([name]) => /ratelimit|retry/.test(name)))

import { onTestFinished } from 'vitest'
import { type ProviderOptions, startProvider } from '../../examples/llm/provider.js'
import { createLimiter, type LimiterOptions, memoryStore } from '../../src/index.js'
import { type MeteredFetchOptions, meteredFetch, type SettleEvent } from '../../src/llm/index.js'
import { manualClock } from '../../src/testing/index.js'

export const NOON = Date.UTC(2027, 0, 1, 12)
export const daily = (limit: number) => ({ name: 'daily', limit, calendar: 'day' as const })
export const HELLO = { model: 'm', messages: [{ role: 'user' as const, content: 'Hello' }] }
export const CHAT = '/v1/chat/completions'

export async function providerForTest(options?: ProviderOptions) {
  const provider = await startProvider(options)
  onTestFinished(() => provider.close())
  return provider
}

/** Holds every stream before its event number `at`, until `open`. */
export function gate(at = 0) {
  let open = () => {}
  const opened = new Promise<void>((resolve) => {
    open = resolve
  })
  return { open, beforeEvent: (index: number) => (index === at ? opened : undefined) }
}

interface RigOptions {
  limiter?: Partial<LimiterOptions>
  meter?: Partial<MeteredFetchOptions>
  provider?: ProviderOptions
}

/** A budget of 50,000 a day for one user, in front of a provider. */
export async function rig(options: RigOptions = {}) {
  const clock = manualClock(NOON)
  const limits = options.limiter?.plans ? undefined : daily(50_000)
  const store = memoryStore({ clock })
  const limiter = createLimiter({ name: 'tokens', limits, store, ...options.limiter })
  const provider = await providerForTest(options.provider)
  const settled: SettleEvent[] = []
  const onSettle = (event: SettleEvent) => settled.push(event)
  const fetch = meteredFetch({ limiter, key: 'ann', onSettle, ...options.meter })

  function post(body: object | string, path = CHAT, init: RequestInit = {}) {
    const text = typeof body === 'string' ? body : JSON.stringify(body)
    return fetch(provider.url + path, { method: 'POST', body: text, ...init })
  }

  return {
    clock,
    limiter,
    provider,
    settled,
    fetch,
    post,
    /** Posts, reads the answer to its end, and resolves to the status. */
    async call(body: object | string, path = CHAT) {
      const response = await post(body, path)
      await response.arrayBuffer()
      return response.status
    },
    used: async (index = 0) => (await limiter.usage('ann')).limits[index]?.used,
  }
}

/** A `fetch` that answers with `chunks`, one for each read. */
export function answering(type: string, ...chunks: (string | Uint8Array)[]) {
  return async () => {
    const rest = chunks.map((it) => Buffer.from(it)).values()
    const body = new ReadableStream({
      pull(controller) {
        const { done, value } = rest.next()
        if (done) controller.close()
        else controller.enqueue(value)
      },
    })
    return new Response(body, { headers: { 'content-type': type } })
  }
}

import { createServer, type Server } from 'node:http'
import { getRequestListener } from '@hono/node-server'
import { protect } from 'headgate/hono'
import { type Context, Hono, type MiddlewareHandler } from 'hono'
import { RedisStore, rateLimiter } from 'hono-rate-limiter'
import type { Redis } from 'ioredis'
import {
  BARE,
  CONSTANT_HEADERS,
  type Contenders,
  HEADERS_ONLY,
  ourPolicy,
  peerRedis,
  WINDOW_MS,
} from '../contender.js'

function serve(...middleware: MiddlewareHandler[]): Server {
  const app = new Hono()
  for (const it of middleware) app.use(it)
  return createServer(getRequestListener(app.get('/items', (c) => c.text('ok')).fetch))
}

function storeOn(redis: Redis): RedisStore {
  return new RedisStore({
    client: {
      scriptLoad: (script: string) => redis.script('LOAD', script) as Promise<string>,
      evalsha: (sha: string, keys: string[], args: unknown[]) =>
        redis.evalsha(sha, keys.length, ...keys, ...(args as string[])) as Promise<never>,
      decr: (key: string) => redis.decr(key),
      del: (key: string) => redis.del(key),
    },
  })
}

const refuse: MiddlewareHandler = async (context) => context.body('', 429)

const setHeaders: MiddlewareHandler = (context, next) => {
  for (const [name, value] of Object.entries(CONSTANT_HEADERS)) context.header(name, value)
  return next()
}

export const contenders: Contenders = async (scenario) => {
  const redis = peerRedis(scenario)
  const peer = rateLimiter({
    limit: scenario.limit,
    windowMs: WINDOW_MS,
    keyGenerator: (context: Context): string => context.env.incoming.socket.remoteAddress,
    store: redis && storeOn(redis),
  })
  const end = scenario.isRefusing ? [refuse] : []
  return {
    [BARE]: serve(...end),
    [HEADERS_ONLY]: serve(setHeaders, ...end),
    headgate: serve(protect({ ...ourPolicy(scenario), headers: 'draft-6' })),
    'hono-rate-limiter': serve(peer),
  }
}

import { createServer, type Server } from 'node:http'
import { createRequire } from 'node:module'
import { protect } from 'headgate/koa'
import Koa, { type Middleware } from 'koa'
import {
  BARE,
  CONSTANT_HEADERS,
  type Contenders,
  HEADERS_ONLY,
  ourPolicy,
  peerRedis,
  WINDOW_MS,
} from '../contender.js'

const rateLimit: (options: object) => Middleware = createRequire(import.meta.url)('koa-ratelimit')

function serve(...middleware: Middleware[]): Server {
  const app = new Koa()
  for (const it of middleware) app.use(it)
  app.use((context) => {
    context.body = 'ok'
  })
  return createServer(app.callback())
}

const refuse: Middleware = (context) => {
  context.status = 429
  context.body = ''
}

const setHeaders: Middleware = (context, next) => {
  context.set(CONSTANT_HEADERS)
  return next()
}

export const contenders: Contenders = async (scenario) => {
  const redis = peerRedis(scenario)
  const driver = redis === undefined ? 'memory' : 'redis'
  const peer = rateLimit({
    max: scenario.limit,
    duration: WINDOW_MS,
    driver,
    db: redis ?? new Map(),
  })
  const end = scenario.isRefusing ? [refuse] : []
  return {
    [BARE]: serve(...end),
    [HEADERS_ONLY]: serve(setHeaders, ...end),
    headgate: serve(protect(ourPolicy(scenario))),
    'koa-ratelimit': serve(peer),
  }
}

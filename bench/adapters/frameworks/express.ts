import { createServer, type Server } from 'node:http'
import express, { type RequestHandler } from 'express'
import { rateLimit } from 'express-rate-limit'
import { protect } from 'headgate/express'
import * as dropIn from 'headgate/express-rate-limit'
import type { Redis } from 'ioredis'
import { RedisStore } from 'rate-limit-redis'
import {
  BARE,
  CONSTANT_HEADERS,
  type Contenders,
  HEADERS_ONLY,
  ourPolicy,
  peerRedis,
  WINDOW_MS,
} from '../contender.js'

function serve(...middleware: RequestHandler[]): Server {
  const app = express()
  for (const it of middleware) app.use(it)
  return createServer(app.get('/items', (_, response) => response.end('ok')))
}

/** By method, because `call` bypasses auto-pipelining. */
function commandsOf(client: Redis): (name: string, ...args: string[]) => Promise<never> {
  return (name, ...args) =>
    (name.toUpperCase() === 'EVALSHA'
      ? client.evalsha(...(args as [string, string]))
      : client.call(name, args)) as Promise<never>
}

const refuse: RequestHandler = (_, response) => response.status(429).end()

const setHeaders: RequestHandler = (_, response, next) => {
  for (const [name, value] of Object.entries(CONSTANT_HEADERS)) response.setHeader(name, value)
  next()
}

export const contenders: Contenders = async (scenario) => {
  const options = { limit: scenario.limit, windowMs: WINDOW_MS, validate: false }
  const [ours, theirs] = [peerRedis(scenario), peerRedis(scenario)]
  const ourStore = ours && new dropIn.RedisStore({ sendCommand: commandsOf(ours), prefix: 'ours:' })
  const theirStore = theirs && new RedisStore({ sendCommand: commandsOf(theirs) })
  const end = scenario.isRefusing ? [refuse] : []
  return {
    [BARE]: serve(...end),
    [HEADERS_ONLY]: serve(setHeaders, ...end),
    headgate: serve(protect(ourPolicy(scenario))),
    'headgate drop-in': serve(dropIn.rateLimit({ ...options, store: ourStore })),
    'express-rate-limit': serve(rateLimit({ ...options, store: theirStore })),
  }
}

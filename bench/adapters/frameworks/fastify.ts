import type { Server } from 'node:http'
import rateLimit from '@fastify/rate-limit'
import Fastify, { type FastifyInstance, type onRequestHookHandler } from 'fastify'
import { protect } from 'headgate/fastify'
import {
  BARE,
  CONSTANT_HEADERS,
  type Contenders,
  HEADERS_ONLY,
  ourPolicy,
  peerRedis,
  WINDOW_MS,
} from '../contender.js'

async function serve(install: (app: FastifyInstance) => unknown): Promise<Server> {
  const app = Fastify()
  await install(app)
  await app.get('/items', (_, reply) => reply.send('ok')).ready()
  return app.server
}

function withHooks(...hooks: onRequestHookHandler[]): Promise<Server> {
  return serve((app) => hooks.map((hook) => app.addHook('onRequest', hook)))
}

const LOWER_CASE_HEADERS = Object.fromEntries(new Headers(CONSTANT_HEADERS))

const refuse: onRequestHookHandler = (_, reply) => void reply.code(429).send()

const setHeaders: onRequestHookHandler = (_, reply, done) => {
  reply.headers(LOWER_CASE_HEADERS)
  done()
}

export const contenders: Contenders = async (scenario) => {
  // Its default cache of 5,000 clients would forget some of ours. Its default refusal is an
  // `Error`, whose stack trace costs more than all else, so it is given a plain object.
  const options = {
    max: scenario.limit,
    timeWindow: WINDOW_MS,
    cache: 100_000,
    redis: peerRedis(scenario),
    errorResponseBuilder: (): object => ({ statusCode: 429, error: 'Rate limit exceeded' }),
  }
  const end = scenario.isRefusing ? [refuse] : []
  return {
    [BARE]: await withHooks(...end),
    [HEADERS_ONLY]: await withHooks(setHeaders, ...end),
    headgate: await serve((app) => app.register(protect(ourPolicy(scenario)))),
    '@fastify/rate-limit': await serve((app) => app.register(rateLimit, options)),
  }
}

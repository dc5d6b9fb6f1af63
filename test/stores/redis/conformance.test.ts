import { afterAll, beforeAll } from 'vitest'
import { redisStore } from '../../../src/stores/redis/index.js'
import { type RedisServer, startRedis } from '../../support/redis.js'
import { describeStore } from '../conformance/index.js'

let server: RedisServer
beforeAll(async () => {
  server = await startRedis()
})
afterAll(() => server.stop())

describeStore('redisStore', (clock) => redisStore({ url: server.url, clock, timeout: '20s' }))

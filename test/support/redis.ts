import { onTestFinished } from 'vitest'
import { type RedisServerOptions, startRedis } from '../../scripts/redis-server.js'

export * from '../../scripts/redis-server.js'

/** A server that stops when the current test ends. */
export async function redisForTest(options?: RedisServerOptions) {
  const server = await startRedis(options)
  onTestFinished(() => server.stop())
  return server
}

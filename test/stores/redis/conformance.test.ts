import { Redis } from 'ioredis'
import Valkey from 'iovalkey'
import { createClient, RESP_TYPES } from 'redis'
import { afterAll } from 'vitest'
import { redisStore } from '../../../src/stores/redis/index.js'
import { describeStore } from '../conformance/index.js'
import { PATIENT, sharedRedis } from './rig.js'

const server = sharedRedis()
let plain: Redis | undefined
afterAll(() => plain?.disconnect())

const sources = {
  'a URL': () => ({ url: server.url }),
  ioredis: () => ({
    client: new Redis(server.url, { lazyConnect: true, keyPrefix: 'app:', stringNumbers: true }),
  }),
  iovalkey: () => ({ client: new Valkey(server.url, { lazyConnect: true }) }),
  'node-redis': () => ({
    client: createClient({ url: server.url }).withTypeMapping({ [RESP_TYPES.BLOB_STRING]: Buffer }),
  }),
  sendCommand: () => {
    plain ??= new Redis(server.url)
    return { sendCommand: (name, ...args) => plain.call(name, args) }
  },
}

for (const [title, source] of Object.entries(sources)) {
  describeStore(`redisStore with ${title}`, (clock) =>
    redisStore({ ...source(), ...PATIENT, clock }),
  )
}

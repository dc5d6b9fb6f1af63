// A stand-in for the packages express-rate-limit and rate-limit-redis.
export { DAY, HOUR, MINUTE, SECOND } from '../support/duration.js'
export { ipKeyGenerator } from './address-key.js'
export { MemoryStore } from './memory-store.js'
export { rateLimit, rateLimit as default } from './middleware.js'
export { RedisStore } from './redis-store.js'
export type * from './types.js'

// What `require` returns: `rateLimit` itself, with every export as a property.
import api = require('./index.js')

const callable: typeof api.rateLimit & typeof api = Object.assign(api.rateLimit, api)

declare namespace callable {
  type AugmentedRequest = api.AugmentedRequest
  type ClientRateLimitInfo = api.ClientRateLimitInfo
  type DraftHeadersVersion = api.DraftHeadersVersion
  type EnabledValidations = api.EnabledValidations
  type IncrementCallback = api.IncrementCallback
  type IncrementResponse = api.IncrementResponse
  type LegacyStore = api.LegacyStore
  type Logger = api.Logger
  type LoggerFn = api.LoggerFn
  type MemoryStore = api.MemoryStore
  type Options = api.Options
  type RateLimitExceededEventHandler = api.RateLimitExceededEventHandler
  type RateLimitInfo = api.RateLimitInfo
  type RateLimitRequestHandler = api.RateLimitRequestHandler
  type RedisReply = api.RedisReply
  type RedisStore = api.RedisStore
  type RedisStoreOptions = api.RedisStoreOptions
  type SendCommandClusterDetails = api.SendCommandClusterDetails
  type SendCommandClusterFn = api.SendCommandClusterFn
  type SendCommandFn = api.SendCommandFn
  type Store = api.Store
  type ValueDeterminingMiddleware<T> = api.ValueDeterminingMiddleware<T>
}

export = callable

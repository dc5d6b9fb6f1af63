export { type MeteredFetchOptions, meteredFetch } from './metered-fetch.js'
export type { MeterOptions, SettleEvent } from './options.js'
export { type Refusal, type RefusalCode, refusalOf } from './refusal.js'
export type { Weight } from './weights.js'

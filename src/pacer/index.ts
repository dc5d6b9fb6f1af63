export { PacerError, type PacerErrorCode } from './errors.js'
export type { PacedFetchOptions, PacedRequest } from './fetch.js'
export type { JobOptions, PacerOptions, PacerRate } from './options.js'
export { createPacer, type Pacer } from './pacer.js'

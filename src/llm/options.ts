import type { Key } from '../limiter/key.js'
import { callback, flag, invalid, oneOf, wholeNumber } from '../support/options.js'
import { type ApiName, CHAT_CAP_FIELDS, type ChatCapField } from './apis.js'
import { Endpoints } from './endpoints.js'
import type { Estimator } from './estimate.js'
import { textTokens } from './text-tokens.js'
import { type Weight, Weights } from './weights.js'

/** What one call was charged in the end. */
export interface SettleEvent {
  limiter: string
  /** As the caller gave it. Pass it through `labelOf` before logging it. */
  key: Key
  plan: string | undefined
  /** Undefined for an endpoint with a fixed cost. */
  api: ApiName | undefined
  model: string | undefined
  /** Undefined if no response began. */
  status: number | undefined
  /** What `cost` rests on. It is `estimated` when the provider's final usage never came. */
  basis: 'reported' | 'estimated' | 'fixed' | 'refunded'
  inputTokens: number
  outputTokens: number
  /** In the units of the budget, as is `reserved`. */
  cost: number
  reserved: number
  /** The provider's own usage object, with details such as cached tokens. */
  usage: Record<string, unknown> | undefined
}

/** Shared by `meteredFetch` and the gateway's `llm` rule. */
export interface MeterOptions {
  /** The output cap for a call that has none. It is lowered to fit what is left. Default 8,192. */
  defaultMaxOutput?: number
  /** Lower a caller's own cap to fit what is left, where the call would be refused. */
  lowerMaxOutput?: boolean
  /** The only cap that a compatible host obeys in a chat completion. It is then always sent. */
  chatCapField?: ChatCapField
  /** What a token costs, by model. A name may end in `*`. An unlisted model pays the highest. */
  weights?: Readonly<Record<string, number | Weight>>
  /** What a call costs at endpoints that report no tokens, by route. The first match counts. */
  fixedCosts?: Readonly<Record<string, number>>
  /** Default 32 MiB. */
  maxBodyBytes?: number
  /** Reserved for each image, recording or file in a prompt. Default 3,000. */
  mediaTokens?: number
  /** Counts the tokens in a piece of the prompt, in place of the built-in estimate. */
  countText?: (text: string) => number
  /** Called once for each call that was sent. If it throws, the call still succeeds. */
  onSettle?: (event: SettleEvent) => unknown
}

export const METER_OPTIONS: readonly string[] = [
  'defaultMaxOutput',
  'lowerMaxOutput',
  'chatCapField',
  'weights',
  'fixedCosts',
  'maxBodyBytes',
  'mediaTokens',
  'countText',
  'onSettle',
]

export interface Settings extends Estimator {
  readonly defaultMaxOutput: number
  readonly lowerMaxOutput: boolean
  readonly chatCapField: ChatCapField | undefined
  readonly weights: Weights
  readonly endpoints: Endpoints
  readonly maxBodyBytes: number
}

const MEBIBYTE = 1024 * 1024

function checked(countText: (text: string) => number): (text: string) => number {
  return (text) => {
    const tokens = countText(text)
    if (Number.isFinite(tokens) && tokens >= 0) return tokens
    throw invalid(['countText'], 'it to return a number from 0', tokens)
  }
}

export function parseSettings(options: MeterOptions): Settings {
  const { defaultMaxOutput = 8192, maxBodyBytes = 32 * MEBIBYTE, mediaTokens = 3000 } = options
  const { chatCapField } = options
  const countText = callback(options.countText, ['countText'])
  return {
    defaultMaxOutput: wholeNumber(defaultMaxOutput, ['defaultMaxOutput'], 1),
    lowerMaxOutput: flag(options.lowerMaxOutput, ['lowerMaxOutput']),
    chatCapField:
      chatCapField === undefined
        ? undefined
        : oneOf(chatCapField, CHAT_CAP_FIELDS, ['chatCapField']),
    weights: new Weights(options.weights),
    endpoints: new Endpoints(options.fixedCosts),
    maxBodyBytes: wholeNumber(maxBodyBytes, ['maxBodyBytes'], 1, 256 * MEBIBYTE),
    mediaTokens: wholeNumber(mediaTokens, ['mediaTokens']),
    countText: countText === undefined ? textTokens : checked(countText),
  }
}

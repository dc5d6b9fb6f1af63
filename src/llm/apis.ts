// The APIs that can be metered, and how each one limits and reports its output.
import type { Fields } from './fields.js'
import type { Json } from './json-text.js'
import { badRequest, type Provider } from './refusal.js'
import {
  anthropicCounts,
  type Counts,
  chatCounts,
  embeddingsCounts,
  geminiCounts,
  responsesCounts,
} from './usage.js'

export type ApiName = 'chat' | 'responses' | 'embeddings' | 'messages' | 'gemini'

export const CHAT_CAP_FIELDS = ['max_completion_tokens', 'max_tokens'] as const
export type ChatCapField = (typeof CHAT_CAP_FIELDS)[number]

/** What a request says about its output. */
export interface Output {
  /** The caller's own cap on each answer. */
  readonly cap: number | undefined
  readonly answers: number
  /** The changes that hold each answer to `cap`. */
  capAt(cap: number): Json
  /** The changes that make a stream report usage, if it would not. */
  readonly askForUsage?: Json | undefined
}

export interface Api {
  readonly name: ApiName
  readonly provider: Provider
  /** Matches the end of a path in lower case, so that a host may put any prefix before it. */
  readonly path: RegExp
  outputOf(fields: Fields, chatCapField: ChatCapField | undefined): Output
  countsOf(usage: Json): Counts
}

/** Compatible hosts let these outrank the cap, or multiply the output. */
const FOREIGN_CAPS = ['n_predict', 'max_new_tokens', 'best_of']

function chatOutput(fields: Fields, hostField: ChatCapField | undefined): Output {
  const foreign = FOREIGN_CAPS.find((name) => fields.get(name) !== undefined)
  if (foreign !== undefined) throw badRequest(`"${foreign}" cannot be metered.`)
  const given = CHAT_CAP_FIELDS.filter((name) => fields.count(name) !== undefined)
  const caps = given.map((name) => fields.count(name) as number)
  const written = hostField === undefined ? given : [...given, hostField]
  if (written.length === 0) written.push('max_completion_tokens')
  const isSilent =
    fields.get('stream') === true && fields.object('stream_options').get('include_usage') !== true
  return {
    cap: caps.length === 0 ? undefined : Math.max(...caps),
    answers: fields.count('n') ?? 1,
    capAt: (cap: number): Json =>
      Object.fromEntries(written.map((name) => [name, Math.min(cap, fields.count(name) ?? cap)])),
    askForUsage: isSilent ? { stream_options: { include_usage: true } } : undefined,
  }
}

function cappedBy(name: string, least: number): (fields: Fields) => Output {
  return (fields) => ({
    cap: fields.count(name, undefined, least),
    answers: 1,
    capAt: (cap: number): Json => ({ [name]: cap }),
  })
}

function geminiOutput(fields: Fields): Output {
  const configName = fields.spelling('generationConfig', 'generation_config')
  const config = fields.object(configName)
  const capName = config.spelling('maxOutputTokens', 'max_output_tokens')
  return {
    cap: config.count(capName),
    answers: config.count('candidateCount', 'candidate_count') ?? 1,
    capAt: (cap: number): Json => ({ [configName]: { [capName]: cap } }),
  }
}

const NO_OUTPUT: Output = { cap: 0, answers: 0, capAt: (): Json => ({}) }

export const APIS: readonly Api[] = [
  {
    name: 'chat',
    provider: 'openai',
    path: /\/chat\/completions$/,
    outputOf: chatOutput,
    countsOf: chatCounts,
  },
  {
    name: 'responses',
    provider: 'openai',
    path: /\/responses$/,
    outputOf: cappedBy('max_output_tokens', 1),
    countsOf: responsesCounts,
  },
  {
    name: 'embeddings',
    provider: 'openai',
    path: /\/embeddings$/,
    outputOf: (): Output => NO_OUTPUT,
    countsOf: embeddingsCounts,
  },
  {
    name: 'messages',
    provider: 'anthropic',
    path: /(?<!\/threads\/[^/]+)\/messages$|\/anthropic\/models\/[^/]+:(?:stream)?rawpredict$/,
    outputOf: cappedBy('max_tokens', 0),
    countsOf: anthropicCounts,
  },
  {
    name: 'gemini',
    provider: 'gemini',
    path: /:(?:stream)?generatecontent$/,
    outputOf: geminiOutput,
    countsOf: geminiCounts,
  },
]

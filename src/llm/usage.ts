// What each provider's answers say about the tokens that a call used.
import { isRecord } from '../support/options.js'
import type { Json } from './json-text.js'

export interface Tokens {
  input: number
  output: number
}

export interface Counts {
  readonly input: number | undefined
  readonly output: number | undefined
}

function count(value: unknown): number | undefined {
  return typeof value === 'number' && value >= 0 ? Math.ceil(value) : undefined
}

function sum(usage: Json, ...names: string[]): number {
  return names.reduce((total, name) => total + (count(usage[name]) ?? 0), 0)
}

/** Some compatible hosts leave reasoning out of the output, and show it only in the total. */
function withTotal(input: number | undefined, output: number | undefined, total: unknown): Counts {
  const all = count(total)
  if (input === undefined || all === undefined) return { input, output }
  return { input, output: Math.max(output ?? 0, all - input) }
}

export function chatCounts(usage: Json): Counts {
  return withTotal(count(usage.prompt_tokens), count(usage.completion_tokens), usage.total_tokens)
}

export function responsesCounts(usage: Json): Counts {
  return withTotal(count(usage.input_tokens), count(usage.output_tokens), usage.total_tokens)
}

export function embeddingsCounts(usage: Json): Counts {
  return { input: count(usage.prompt_tokens) ?? count(usage.total_tokens), output: 0 }
}

const ANTHROPIC_INPUT = ['input_tokens', 'cache_creation_input_tokens', 'cache_read_input_tokens']

export function anthropicCounts(usage: Json): Counts {
  // Compacting the context is billed, and left out of the top-level counts.
  const iterations = Array.isArray(usage.iterations) ? usage.iterations.filter(isRecord) : []
  const parts = [usage, ...iterations.filter(({ type }) => type === 'compaction')]
  const total = (...names: string[]): number => parts.reduce((n, it) => n + sum(it, ...names), 0)
  return {
    input: count(usage.input_tokens) === undefined ? undefined : total(...ANTHROPIC_INPUT),
    output: count(usage.output_tokens) === undefined ? undefined : total('output_tokens'),
  }
}

export function geminiCounts(usage: Json): Counts {
  const input = sum(usage, 'promptTokenCount', 'toolUsePromptTokenCount')
  const output = sum(usage, 'candidatesTokenCount', 'thoughtsTokenCount')
  return withTotal(input, output, usage.totalTokenCount)
}

/** What cannot be read reports nothing, and the caller's SDK is left to complain of it. */
export function objectIn(text: string): Json {
  try {
    const value: unknown = JSON.parse(text)
    return isRecord(value) ? value : {}
  } catch {
    return {}
  }
}

/** The usage that an answer has reported so far. Reports are running totals, so the last one wins. */
export class Tally {
  reported: Json | undefined
  /** The provider has said that the answer is complete, so a caller may leave now. */
  isFinal = false

  add(usage: unknown): void {
    if (!isRecord(usage)) return
    const given = Object.entries(usage).filter(([, value]) => value !== null)
    this.reported = { ...this.reported, ...Object.fromEntries(given) }
  }

  /** Takes one event of a stream, and tells whether it holds nothing but a chat's usage. */
  addEvent(event: Json): boolean {
    const { type, message, response, choices, usage } = event
    if (type === 'message_start' && isRecord(message) && isRecord(message.usage)) {
      // Its output count is a placeholder, which must not pass for the total if the stream fails.
      this.add({ ...message.usage, output_tokens: null })
    }
    const closing = isRecord(response) ? response.usage : undefined
    this.add(closing ?? usage ?? event.usageMetadata)
    const hasChoices = Array.isArray(choices) && choices.length > 0
    const isUsageAlone = isRecord(usage) && type === undefined && !hasChoices && !event.error
    if (isUsageAlone || isRecord(closing) || type === 'message_delta') this.isFinal = true
    return isUsageAlone
  }
}

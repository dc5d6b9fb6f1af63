// The wire formats of the providers, for an answer made of the word "tok".

/** The fields of a request that the stand-in provider reads. */
export interface RequestBody {
  stream?: boolean
  stream_options?: { include_usage?: boolean }
  n?: number
  max_tokens?: number
  max_completion_tokens?: number
  max_output_tokens?: number
  generationConfig?: { maxOutputTokens?: number; candidateCount?: number }
}

export interface Answer {
  input: number
  output: number
  request: RequestBody
}

/** Each event of a stream. Text is sent as it is. */
type Events = Iterable<object | string>

export interface Format {
  path: RegExp
  whole(answer: Answer): object
  events?(answer: Answer): Events
}

const WORD = 'tok '
const ABOUT = { id: 'local-1', model: 'local', created: 1, created_at: 1 }

function chatUsage({ input, output }: Answer): object {
  return { prompt_tokens: input, completion_tokens: output, total_tokens: input + output }
}

const chat: Format = {
  path: /\/chat\/completions/,
  whole(answer: Answer): object {
    const message = { role: 'assistant', content: WORD.repeat(answer.output) }
    const choices = [{ index: 0, message, finish_reason: 'stop' }]
    return { ...ABOUT, object: 'chat.completion', choices, usage: chatUsage(answer) }
  },
  *events(answer: Answer): Events {
    const hasUsage = answer.request.stream_options?.include_usage === true
    const chunk = { ...ABOUT, object: 'chat.completion.chunk', usage: hasUsage ? null : undefined }
    const delta = { role: 'assistant', content: WORD }
    for (let i = 0; i < answer.output; i++) yield { ...chunk, choices: [{ index: 0, delta }] }
    yield { ...chunk, choices: [{ index: 0, delta: {}, finish_reason: 'stop' }] }
    if (hasUsage) yield { ...chunk, choices: [], usage: chatUsage(answer) }
    yield '[DONE]'
  },
}

const ITEM = { type: 'message', id: 'item-1', role: 'assistant' }

const responses: Format = {
  path: /\/responses/,
  whole({ input, output }: Answer): object {
    const content = [{ type: 'output_text', text: WORD.repeat(output), annotations: [] }]
    const usage = { input_tokens: input, output_tokens: output, total_tokens: input + output }
    return { ...ABOUT, object: 'response', output: [{ ...ITEM, content }], usage }
  },
  *events(answer: Answer): Events {
    yield { type: 'response.created', response: { ...ABOUT, output: [], usage: null } }
    yield { type: 'response.output_item.added', output_index: 0, item: ITEM }
    const delta = { type: 'response.output_text.delta', item_id: ITEM.id, delta: WORD }
    for (let i = 0; i < answer.output; i++) yield delta
    yield { type: 'response.output_item.done', output_index: 0, item: ITEM }
    yield { type: 'response.completed', response: responses.whole(answer) }
  },
}

const embeddings: Format = {
  path: /\/embeddings/,
  whole: ({ input }: Answer): object => ({
    object: 'list',
    data: [{ object: 'embedding', index: 0, embedding: [0.5, 0.25] }],
    usage: { prompt_tokens: input, total_tokens: input },
  }),
}

const messages: Format = {
  path: /\/messages/,
  whole({ input, output }: Answer): object {
    const cached = Math.floor(input / 2)
    const usage = {
      input_tokens: input - cached,
      cache_read_input_tokens: cached,
      cache_creation_input_tokens: null,
      output_tokens: output,
    }
    const content = [{ type: 'text', text: WORD.repeat(output) }]
    return { ...ABOUT, type: 'message', role: 'assistant', content, stop_reason: 'end_turn', usage }
  },
  *events(answer: Answer): Events {
    const start = { ...messages.whole({ ...answer, output: 1 }), content: [], stop_reason: null }
    yield { type: 'message_start', message: start }
    yield { type: 'content_block_start', index: 0, content_block: { type: 'text', text: '' } }
    const delta = { type: 'text_delta', text: WORD }
    for (let i = 0; i < answer.output; i++) yield { type: 'content_block_delta', index: 0, delta }
    yield { type: 'content_block_stop', index: 0 }
    const usage = { input_tokens: null, output_tokens: answer.output }
    yield { type: 'message_delta', delta: { stop_reason: 'end_turn' }, usage }
    yield { type: 'message_stop' }
  },
}

function geminiChunk(text: string, { input, output }: Answer, finishReason?: string): object {
  const thoughts = Math.floor(output / 3)
  const usageMetadata = {
    promptTokenCount: input,
    candidatesTokenCount: output - thoughts,
    thoughtsTokenCount: thoughts,
    totalTokenCount: input + output,
  }
  const content = { role: 'model', parts: [{ text }] }
  return { candidates: [{ content, finishReason }], usageMetadata }
}

const gemini: Format = {
  path: /generateContent/i,
  whole: (answer: Answer): object => geminiChunk(WORD.repeat(answer.output), answer, 'STOP'),
  *events(answer: Answer): Events {
    for (let output = 1; output <= answer.output; output++) {
      yield geminiChunk(WORD, { ...answer, output }, output === answer.output ? 'STOP' : undefined)
    }
  },
}

export const FORMATS: readonly Format[] = [chat, responses, embeddings, messages, gemini]

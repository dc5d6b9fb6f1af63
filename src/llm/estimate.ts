// A high estimate of a request's input. All of the body counts, so no field is a place to hide text.
import { isRecord } from '../support/options.js'
import type { Json } from './json-text.js'

export interface Estimator {
  countText(text: string): number
  readonly mediaTokens: number
}

/** Providers wrap a prompt in text of their own, and in much more if it has tools. */
const PREAMBLE = 16
const TOOLS_PREAMBLE = 600
/** Audio, video and PDF grow with their size. An image is scaled down, so it does not. */
const ENCODED_BYTES_PER_TOKEN = 40
const MEDIA_TYPE = /^(?:image\/|audio\/|video\/|application\/pdf)/
/** These lead from the body to its content parts. Anywhere else, base64 is read as text. */
const TOWARDS_PARTS = new Set(['messages', 'input', 'content', 'output', 'contents', 'parts'])

/** A part that the model sees or hears: the text that carries it, and its media type. */
type Media = readonly [data: unknown, type: unknown]

const membersOf = (value: unknown): Json => (isRecord(value) ? value : {})

function fromUrl(url: unknown): Media {
  return [url, typeof url === 'string' && url.startsWith('data:') ? url.slice(5, 30) : 'image/']
}

function mediaOf(part: Json): Media | undefined {
  switch (part.type) {
    case 'image_url':
      return fromUrl(membersOf(part.image_url).url)
    case 'input_image':
    case 'computer_screenshot':
      return fromUrl(part.image_url)
    case 'file':
      return fromUrl(membersOf(part.file).file_data)
    case 'input_file':
      return fromUrl(part.file_data)
    case 'input_audio':
      return [membersOf(part.input_audio).data, 'audio/']
    case 'image':
    case 'document': {
      const { type, data, media_type } = membersOf(part.source)
      return type === 'base64' ? [data, media_type] : fromUrl(undefined)
    }
  }
  const blob = part.inlineData ?? part.inline_data
  if (isRecord(blob)) return [blob.data, blob.mimeType ?? blob.mime_type]
  return (part.fileData ?? part.file_data) ? fromUrl(undefined) : undefined
}

class Estimate {
  tokens = 0
  /** The data of the part being read, which is counted as media and so not as text. */
  private encoded: string | undefined

  constructor(private readonly estimator: Estimator) {}

  add(value: unknown, mayHoldParts: boolean): void {
    this.tokens++
    if (Array.isArray(value)) {
      for (const item of value) this.add(item, mayHoldParts)
    } else if (isRecord(value)) {
      if (mayHoldParts) this.addMedia(mediaOf(value))
      // The arguments of a tool call are text, whatever they look like.
      const isToolCall = typeof value.type === 'string' && value.type.endsWith('tool_use')
      const leadsOn = mayHoldParts && !isToolCall
      for (const name in value) {
        this.tokens += this.estimator.countText(name)
        this.add(value[name], leadsOn && TOWARDS_PARTS.has(name))
      }
    } else if (value === this.encoded) {
      this.encoded = undefined
    } else if (typeof value === 'string' || !mayHoldParts) {
      // A number in the place of text is the id of one token.
      this.tokens += this.estimator.countText(String(value))
    }
  }

  private addMedia(media: Media | undefined): void {
    const [data, type] = media ?? []
    if (typeof type !== 'string' || !MEDIA_TYPE.test(type)) return
    this.tokens += this.estimator.mediaTokens
    if (typeof data !== 'string') return
    this.encoded = data
    if (!type.startsWith('image/')) this.tokens += data.length / ENCODED_BYTES_PER_TOKEN
  }
}

export function estimateInput(body: Json, estimator: Estimator): number {
  const estimate = new Estimate(estimator)
  estimate.add(body, true)
  const hasTools = Array.isArray(body.tools) && body.tools.length > 0
  return Math.ceil(estimate.tokens) + (hasTools ? TOOLS_PREAMBLE : PREAMBLE)
}

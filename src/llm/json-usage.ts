import { objectIn, type Tally } from './usage.js'

const USAGE_NAMES = ['usage', 'usageMetadata']
const LONGEST_NAME = Math.max(...USAGE_NAMES.map((name) => name.length))
const LONGEST_USAGE = 256 * 1024

/**
 * Finds the usage in a JSON answer, or in each answer of an array, and keeps nothing else: a batch
 * of embeddings can be very large, and Gemini can stream an array.
 */
export class JsonUsage {
  private readonly decoder = new TextDecoder()
  /** How many objects are open. */
  private depth = 0
  private isInString = false
  private isEscaped = false
  /** The start of the last string in an outermost object. Before a `{`, that is its name. */
  private name = ''
  /** The text of the usage object so far, while in one. */
  private usage: string | undefined

  constructor(private readonly tally: Tally) {}

  feed(chunk: Uint8Array): void {
    const text = this.decoder.decode(chunk, { stream: true })
    const marks = /["\\{}]/g
    let usageStart = 0
    let stringStart = 0
    if (this.isEscaped && text !== '') {
      this.isEscaped = false
      marks.lastIndex = 1
    }
    while (marks.test(text)) {
      const at = marks.lastIndex - 1
      const mark = text[at]
      if (mark === '\\') {
        this.isEscaped = ++marks.lastIndex > text.length
      } else if (mark === '"') {
        if (this.isInString) this.extendName(text, stringStart, at)
        else this.name = ''
        this.isInString = !this.isInString
        stringStart = at + 1
      } else if (!this.isInString && mark === '{') {
        if (++this.depth !== 2 || !USAGE_NAMES.includes(this.name)) continue
        this.usage = ''
        usageStart = at
      } else if (!this.isInString && --this.depth === 1 && this.usage !== undefined) {
        this.tally.add(objectIn(this.usage + text.slice(usageStart, at + 1)))
        this.usage = undefined
      }
    }
    if (this.isInString) this.extendName(text, stringStart, text.length)
    if (this.usage === undefined) return
    this.usage = this.usage.length < LONGEST_USAGE ? this.usage + text.slice(usageStart) : undefined
  }

  private extendName(text: string, start: number, end: number): void {
    if (this.depth !== 1 || this.name.length > LONGEST_NAME) return
    this.name += text.slice(start, Math.min(end, start + LONGEST_NAME + 1))
  }
}

// Request bodies are edited as text, because writing parsed JSON again would round large numbers.
import { isRecord } from '../support/options.js'
import { badRequest } from './refusal.js'

export type Json = Record<string, unknown>

/** Where each value of an object's own members starts and ends in its text. */
type Spans = Map<string, readonly [start: number, end: number]>

const DEEPEST = 256

/** The index of the quote that closes the string which opens at `start`. */
function closingQuote(text: string, start: number): number {
  for (let end = text.indexOf('"', start + 1); end !== -1; end = text.indexOf('"', end + 1)) {
    let backslashes = 0
    while (text[end - 1 - backslashes] === '\\') backslashes++
    if (backslashes % 2 === 0) return end
  }
  return text.length
}

/** Refuses a name given twice at any depth, since parsers disagree on which one counts. */
function spansOf(text: string): Spans {
  const spans: Spans = new Map()
  const open: (Set<string> | undefined)[] = []
  let member: { name: string; start: number } | undefined
  let stringStart = 0
  let stringEnd = 0
  for (let i = 0; i < text.length; i++) {
    const char = text[i]
    if (char === '"') {
      stringStart = i
      i = stringEnd = closingQuote(text, i)
    } else if (char === '{' || char === '[') {
      if (open.push(char === '{' ? new Set() : undefined) > DEEPEST) {
        throw badRequest(`The body is nested more than ${DEEPEST} levels deep.`)
      }
    } else if (char === ':') {
      const spelled = text.slice(stringStart + 1, stringEnd)
      const name: string = spelled.includes('\\') ? JSON.parse(`"${spelled}"`) : spelled
      const names = open.at(-1)
      if (names?.has(name)) throw badRequest(`"${name.slice(0, 60)}" is given twice.`)
      names?.add(name)
      if (open.length === 1) member = { name, start: i + 1 }
    } else if (char === ',' || char === '}' || char === ']') {
      if (open.length === 1 && member !== undefined) spans.set(member.name, [member.start, i])
      if (char !== ',') open.pop()
    }
  }
  return spans
}

function merged(text: string, spans: Spans, changes: Json): string {
  const edits = Object.entries(changes).map(([name, value]) => {
    const span = spans.get(name)
    if (span === undefined) {
      const end = text.lastIndexOf('}')
      return { start: end, end, name, value: JSON.stringify(value) }
    }
    const [start, end] = span
    const old = text.slice(start, end).trim()
    const isNested = isRecord(value) && old.startsWith('{')
    return {
      start,
      end,
      value: isNested ? merged(old, spansOf(old), value) : JSON.stringify(value),
    }
  })
  let result = ''
  let copied = 0
  let members = spans.size
  for (const { start, end, name, value } of edits.sort((a, b) => a.start - b.start)) {
    result += text.slice(copied, start)
    if (name !== undefined) result += `${members++ > 0 ? ',' : ''}${JSON.stringify(name)}:`
    result += value
    copied = end
  }
  return result + text.slice(copied)
}

/** A JSON object that every parser reads alike. */
export class JsonText {
  readonly value: Json
  private readonly spans: Spans

  /** Throws a refusal for any other text. */
  constructor(private readonly text: string) {
    try {
      this.spans = spansOf(text)
      this.value = JSON.parse(text)
    } catch (error) {
      throw error instanceof SyntaxError ? badRequest('The body is not valid JSON.') : error
    }
    if (!isRecord(this.value)) throw badRequest('The body is not a JSON object.')
  }

  /** The text with `changes` merged in, and everything else spelled as it was. */
  with(changes: Json): string {
    return merged(this.text, this.spans, changes)
  }
}

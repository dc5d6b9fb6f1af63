// Backends differ in how they read a request, so every reading of it is searched for a field.
import type { Body, RequestView } from '../../http/exchange.js'

/** Names and values as they were sent, repeats included. */
export type Fields = [name: string, value: unknown][]

/** Any other would let the backend read different text from the same bytes. */
const FOREIGN_CHARSET = /charset\s*=(?!\s*"?(?:utf-?8|us-ascii|iso-8859-1)"?\s*(?:;|$))/i
const JSON_STRING = /"((?:[^"\\]|\\.)*)"(\s*:)?/g

const utf8 = new TextDecoder()

function entriesOf(value: unknown): Fields {
  if (value instanceof FormData || value instanceof URLSearchParams) return [...value]
  return typeof value === 'object' && value !== null ? Object.entries(value) : []
}

export function formFields(text: string): Fields {
  // Some parsers also split at semicolons.
  const splittable = text.split('&').filter((field) => field.includes(';'))
  const split = splittable.join('&').replaceAll(';', '&')
  return [...new URLSearchParams(text), ...new URLSearchParams(split)]
}

/** `JSON.parse` keeps only the last of a repeated name, so each name is made unique first. */
function jsonFields(text: string): Fields {
  // The pattern is quick only on valid JSON.
  JSON.parse(text)
  const unique = text.replace(JSON_STRING, (token, name, colon, offset) =>
    colon === undefined ? token : `"${name}\\u0000${offset}":`,
  )
  return entriesOf(JSON.parse(unique))
}

async function rawFields(raw: Uint8Array | string, type: string): Promise<Fields> {
  const text = typeof raw === 'string' ? raw : utf8.decode(raw)
  const isMultipart = /^\s*multipart\//i.test(type)
  const fields: Fields = isMultipart ? [...new URLSearchParams(text)] : formFields(text)
  // Whatever the declared type: many backends never look at it.
  if (/^\s*\{/.test(text)) fields.push(...jsonFields(text))
  if (!isMultipart) return fields
  const form = await new Response(raw, { headers: { 'content-type': type } }).formData()
  return [...fields, ...form]
}

/** Returns nothing for a body that cannot be read for certain. */
export async function bodyFields(request: RequestView, body: Body): Promise<Fields | undefined> {
  if ('isTooLarge' in body) return undefined
  const content = 'bytes' in body ? body.bytes : body.parsed
  if (typeof content !== 'string' && !(content instanceof Uint8Array)) return entriesOf(content)
  const type = request.header('content-type') ?? ''
  const isEncoded = !/^(?:identity)?$/i.test(request.header('content-encoding') ?? '')
  if ('bytes' in body && (isEncoded || FOREIGN_CHARSET.test(type))) return undefined
  return rawFields(content, type).catch(() => undefined)
}

/** A name without what some parser ignores: case, punctuation, and all that follows a NUL. */
export function squash(name: string): string {
  const [start = ''] = name.split('\0', 1)
  return start
    .toUpperCase()
    .toLowerCase()
    .replace(/[^\p{L}\p{N}]/gu, '')
}

/** Whether `name` is like `email[$ne]`, which makes a list or an object of the field. */
function isInside(name: string, wanted: string): boolean {
  let start = ''
  for (const part of name.split('[')) {
    start += squash(part)
    if (start.length >= wanted.length) break
  }
  return start === wanted
}

/** Every value that a backend may take for the field whose squashed path is `wanted`. */
export function valuesOf(fields: Fields, wanted: string): unknown[] {
  return fields.flatMap(([given, value]) => {
    const name = squash(given)
    if (name === wanted) return [value]
    if (isInside(given, wanted)) return [{ [given]: value }]
    const isParent = name !== '' && wanted.startsWith(name)
    return isParent ? valuesOf(entriesOf(value), wanted.slice(name.length)) : []
  })
}

// The common and combined formats of nginx and Apache, with anything before or after them.
import { type Entry, entryOf, isAddress, known, type LoggedHeaders, type Skip } from '../entry.js'
import { parseRepeatedTime } from '../time.js'
import { QUOTED, REQUEST_LINE, statusOf, targetOf } from './request-line.js'

// A line cut off after a whole zone still has its time. One cut off earlier may have lost its zone.
const TIME = /\[(\d[\w/-]{9,10}[:T ]\d\d:\d\d:[\w.,:+ -]{2,22})(?:\]|(?<=[+-]\d{4})$)/.source
const FROM_TIME = new RegExp(`${TIME}(?:\\s+"${REQUEST_LINE}${QUOTED}(?:"\\s+(\\d{3})\\b)?)?`)
const QUOTED_FIELDS = new RegExp(`[^"]*"(${QUOTED})"`, 'gy')
const USUAL_HEAD = /^([\da-f.:]+) - (\S+) $/
/** As `grep` puts it before each line. No address has such letters before its first colon. */
const FILE_NAME = /^(?=[^\s:]*[g-z])[^\s:]+:/i

/** In order. The last is in the format that nginx's own packages ship. */
const TRAILING_HEADERS = ['referer', 'user-agent', 'x-forwarded-for']

/** Few policies read these, so they are parsed on demand. */
class TrailingHeaders implements LoggedHeaders {
  constructor(
    private readonly line: string,
    private readonly start: number,
  ) {}

  get(name: string): string | undefined {
    const position = TRAILING_HEADERS.indexOf(name)
    if (position === -1) return undefined
    const fields = [...this.line.slice(this.start).matchAll(QUOTED_FIELDS)]
    const value = known(fields[position]?.[1])
    // Custom formats put other things in that place.
    const isOtherField = name === 'x-forwarded-for' && !isAddress(lastOf(value ?? ''))
    return isOtherField ? undefined : value
  }
}

/** The entry of an address list that the nearest proxy wrote. */
export function lastOf(list: string): string {
  return list.slice(list.lastIndexOf(',') + 1).trim()
}

/** Finds `ADDRESS IDENT USER` after any virtual host, container name or syslog prefix. */
function senderIn(head: string): [peer?: string, user?: string] {
  const usual = USUAL_HEAD.exec(head)
  if (usual !== null) return [usual[1], known(usual[2])]
  const words = head
    .replace(FILE_NAME, '')
    .split(/[\s,\0]+/)
    .filter(Boolean)
  const index = words.findIndex((word, at) => isAddress(word) && !isAddress(words[at + 1] ?? ''))
  return index === -1 ? [] : [words[index], known(words.slice(index + 2).join(' '))]
}

export function parseCombined(line: string): Entry | Skip {
  const match = FROM_TIME.exec(line)
  if (match === null) return 'no time'
  const [peer, user] = senderIn(line.slice(0, match.index))
  return entryOf(parseRepeatedTime(match[1] as string), peer, {
    method: match[2],
    target: targetOf(match[3]),
    status: statusOf(match[4]),
    user,
    headers: new TrailingHeaders(line, match.index + match[0].length),
  })
}

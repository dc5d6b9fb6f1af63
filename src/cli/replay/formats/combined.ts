// The common and combined formats of nginx and Apache, with anything before or after them.
import {
  type Entry,
  entryOf,
  isAddress,
  known,
  type LoggedHeaders,
  type LoggedRequest,
  type Skip,
} from '../entry.js'
import { copied } from '../lines.js'
import { parseRepeatedTime } from '../time.js'
import { QUOTED, REQUEST_LINE, statusOf, targetOf } from './request-line.js'

// A line cut off after a whole zone still has its time. One cut off earlier may have lost its zone.
const TIME = /\[(\d[\w/-]{9,10}[:T ]\d\d:\d\d:[\w.,:+ -]{2,22})(?:\]|(?<=[+-]\d{4})$)/.source
/** Its three groups, the method, target and status, are the last of any pattern that uses it. */
const REQUEST = `(?:\\s+"${REQUEST_LINE}${QUOTED}(?:"\\s+(\\d{3})\\b)?)?`
const FROM_TIME = new RegExp(TIME + REQUEST)
const QUOTED_FIELDS = new RegExp(`(?:[^"]*"(${QUOTED})")?`.repeat(3), 'y')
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
    if (position === -1 || !this.hasQuotes(2 * position + 2)) return undefined
    QUOTED_FIELDS.lastIndex = this.start
    const value = known(QUOTED_FIELDS.exec(this.line)?.[position + 1])
    if (value === undefined || name !== 'x-forwarded-for') return value
    // Custom formats put other things in that place.
    return isAddress(lastOf(value)) ? copied(value) : undefined
  }

  /** A quick way to see that a field is missing. */
  private hasQuotes(count: number): boolean {
    let after = this.start
    for (let seen = 0; seen < count && after > 0; seen++) after = this.line.indexOf('"', after) + 1
    return after > 0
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

const USUAL_START = /^([\d.]+) - [^\s[]+ \[(\d\d\/\w{3}\/\d{4}:\d\d:\d\d:\d\d [+-]\d{4})\]/
const USUAL_LINE = new RegExp(/^(\S+) - (\S+) \[[^\]]+\]/.source + REQUEST)

/** The time of a line that has the commonest start, and so is sure to give an entry. */
export function usualLineTime(line: string): number | undefined {
  const match = USUAL_START.exec(line)
  return match && isAddress(match[1] as string) ? parseRepeatedTime(match[2] as string) : undefined
}

function requestIn(line: string, match: RegExpExecArray, user: string | undefined): LoggedRequest {
  const { length } = match
  return {
    method: match[length - 3],
    target: targetOf(match[length - 2]),
    status: statusOf(match[length - 1]),
    user,
    headers: new TrailingHeaders(line, match.index + match[0].length),
  }
}

/** For a line whose time `usualLineTime` gave. */
export function parseUsualLine(line: string, time: number): Entry {
  const match = USUAL_LINE.exec(line) as RegExpExecArray
  const { method, target, status, user, headers } = requestIn(line, match, known(match[2]))
  return { time, peer: match[1] as string, method, target, status, user, headers }
}

export function parseCombined(line: string): Entry | Skip {
  const match = FROM_TIME.exec(line)
  if (match === null) return 'no time'
  const [peer, user] = senderIn(line.slice(0, match.index))
  return entryOf(parseRepeatedTime(match[1] as string), peer, requestIn(line, match, user))
}

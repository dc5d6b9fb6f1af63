// The access logs of AWS's Application, Classic and Network Load Balancers.
import { type Entry, entryOf, known, type Skip } from '../entry.js'
import { parseTime } from '../time.js'
import { QUOTED, REQUEST_LINE, statusOf, targetOf } from './request-line.js'

const TYPE = /(?:(?:https?|h2|grpcs?|wss?) |tls \S+ )?/.source
const TIME = /(\d{4}-\d\d-\d\dT\S+)/.source
/** A name or two, then the client. Its port is dropped here, because IPv6 has no brackets. */
const CLIENT = /(?: [^ :]+){1,2} ((?:[\d.]+|\S+(?=:\d+ )))(?::\d*)(?= |$)/.source
/** The backend and three durations come before the status, and three numbers after it. */
const RESPONSE = /(?: \S+){4} (\S+)(?: \S+){3}/.source
const REQUEST = ` "${REQUEST_LINE}${QUOTED}(?:" "(${QUOTED})")?`
const LINE = new RegExp(`^${TYPE}${TIME}${CLIENT}(?:${RESPONSE}${REQUEST})?`)

/** Returns nothing for a line of another format. */
export function parseAws(line: string): Entry | Skip | undefined {
  const match = LINE.exec(line)
  if (match === null) return undefined
  const [, time, peer, status, method, target, userAgent] = match
  const isJunk = method === '-'
  return entryOf(parseTime(time), peer, {
    method: known(method),
    target: isJunk ? undefined : targetOf(target),
    status: statusOf(status),
    user: undefined,
    headers: { get: (name) => (name === 'user-agent' ? known(userAgent) : undefined) },
  })
}

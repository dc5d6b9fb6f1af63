import path from 'node:path'
import { Log } from '../../src/cli/replay/log.js'
import { replay } from '../../src/cli/replay/replay.js'
import { PolicyFile } from '../../src/gateway/policy-file.js'
import { folderWith } from '../support/gateway.js'

/** A line of a combined log, `second` seconds into 2027. */
export function line(second, address, request = 'GET /', status = 200, user = '-') {
  const [, day, month, year, time] = new Date(Date.UTC(2027, 0, 1, 0, 0, second))
    .toUTCString()
    .split(' ')
  return `${address} - ${user} [${day}/${month}/${year}:${time} +0000] "${request} HTTP/1.1" ${status} 5 "-" "curl/8"\n`
}

export const lines = (count, lineAt) => Array.from({ length: count }, (_, i) => lineAt(i)).join('')

/** Replays the contents of some logs, in this process. */
export function replayed(policy: string, ...logs: (string | Buffer)[]) {
  const folder = folderWith(Object.fromEntries(logs.entries()))
  const files = logs.map((_, index) => new Log(path.join(folder, `${index}`)))
  return replay(new PolicyFile('policy.yaml', policy), files, 5)
}

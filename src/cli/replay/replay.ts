import type { PolicyFile } from '../../gateway/policy-file.js'
import type { Identity } from '../../http/identity.js'
import type { Policy } from '../../http/policy.js'
import type { Store } from '../../stores/store.js'
import { isPromise } from '../../support/maybe-promise.js'
import { idleKinds } from '../idle-kinds.js'
import type { Entry } from './entry.js'
import type { Log, LogListener } from './log.js'
import { inTimeOrder } from './order.js'
import { Progress } from './progress.js'
import { Replayer } from './replayer.js'
import { type Report, reportOf } from './report.js'
import { Tally } from './tally.js'

function identify({ user }: Entry): Identity | undefined {
  return user === undefined ? undefined : { user }
}

/** Runs logs through a policy in memory. The file's store and identity sources are never opened. */
export async function replay(file: PolicyFile, logs: Log[], top: number): Promise<Report> {
  const warnings = new Set<string>()
  const logger = { warn: (message: string): void => void warnings.add(message) }
  const kindOfRule = new Map<string, string>()
  const kinds = idleKinds((rule, kind) => kindOfRule.set(rule, kind))
  const policyOn = (store: Store): Policy<Entry> => file.compile({ store, logger, identify }, kinds)

  const tally = new Tally()
  const replayer = new Replayer(policyOn, tally)
  const progress = new Progress(logs.reduce((sum, log) => sum + (log.size ?? Number.NaN), 0))
  const listener: LogListener = {
    skipped: (line) => tally.skip(line),
    advanced: (bytes) => progress.advance(bytes, tally.requests),
  }
  try {
    for await (const run of inTimeOrder(logs, listener)) {
      for (const second of run) {
        for (const entry of second) {
          const replayed = replayer.replay(entry)
          if (isPromise(replayed)) await replayed
        }
      }
    }
  } finally {
    progress.end()
  }
  return reportOf(tally, { top, kindOfRule, warnings })
}

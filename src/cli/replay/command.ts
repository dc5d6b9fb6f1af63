import { resolve } from 'node:path'
import { setFlagsFromString } from 'node:v8'
import type { Command } from 'commander'
import { ConfigError, wholeNumber } from '../../support/options.js'
import { printJson, printLines } from '../terminal.js'
import { Log, LogError, STANDARD_INPUT } from './log.js'
import { reportLines } from './report-text.js'

interface ReplayFlags {
  json?: boolean
  top: string
}

const MOST_TOP = 1_000_000

function logsAt(paths: string[]): Log[] {
  if (paths.length === 0 && process.stdin.isTTY) {
    throw new ConfigError(['logs'], 'name at least one access log, or pipe one in')
  }
  // Overlapping shell patterns name a file twice, which would double its traffic.
  const distinct = [...new Map(paths.map((it) => [resolve(it), it])).values()]
  return (paths.length === 0 ? [STANDARD_INPUT] : distinct).map((it) => new Log(it))
}

async function run(policy: string, paths: string[], flags: ReplayFlags): Promise<void> {
  const top = wholeNumber(/^\d+$/.test(flags.top) ? +flags.top : flags.top, ['--top'], 0, MOST_TOP)
  // Or V8 learns from the few entries that wait to put them all where collecting is costly.
  setFlagsFromString('--no-allocation-site-pretenuring')
  const { PolicyFile } = await import('../../gateway/policy-file.js')
  const { replay } = await import('./replay.js')
  const report = await replay(PolicyFile.read(policy), logsAt(paths), top)
  if (flags.json) printJson(report)
  else printLines(reportLines(report))
  if (report.requests === 0 && report.skipped > 0) {
    const formats = 'common, combined, AWS load balancer or JSON lines, as plain or gzipped UTF-8'
    throw new LogError(`no line has an address and a time: expected ${formats}`)
  }
}

export function addReplay(program: Command): void {
  program
    .command('replay')
    .description('show whom a policy would have refused, by running access logs through it')
    .argument('<policy>', 'a YAML or JSON policy')
    .argument('[logs...]', 'access logs, plain or gzipped; - or none for standard input')
    .option('--json', 'print the report as JSON')
    .option('--top <count>', 'how many clients to list for each rule', '5')
    .action(run)
}

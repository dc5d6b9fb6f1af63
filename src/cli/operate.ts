// The operators' commands, which call a running gateway's or application's admin API.
import type { Command } from 'commander'
import {
  ACTIONS,
  type Action,
  ADMIN_PORT,
  type CallerView,
  describeCaller,
  type Order,
  roughly,
} from '../monitor/admin/views.js'
import { endpointOf, explain } from '../monitor/endpoint.js'
import { ConfigError } from '../support/options.js'
import { printable, printJson, printLines, table } from './terminal.js'

interface OperatorFlags extends Omit<Order, 'caller'> {
  admin?: string
  json?: boolean
}

const DEFAULT_ADMIN = `http://127.0.0.1:${ADMIN_PORT}`
const TIMEOUT_MS = 15_000
const DESCRIPTIONS: Record<Action, string> = {
  usage: "show a caller's counts, and whether it is blocked",
  reset: "clear a caller's own counts and bans",
  block: 'refuse a caller for a time',
  unblock: "lift a caller's block, ban or exemption",
  exempt: 'allow a caller without counting it, for a time',
}

async function ask(admin: string, action: Action, order: Order): Promise<CallerView> {
  const link = new URL(endpointOf(admin, ['--admin']).url)
  const token = link.searchParams.get('token') ?? process.env.HEADGATE_ADMIN_TOKEN?.trim()
  if (!token) {
    const remedy = 'set HEADGATE_ADMIN_TOKEN, or give the link that the gateway printed'
    throw new ConfigError(['--admin'], `no admin token; ${remedy}`)
  }
  const base = link.origin + link.pathname.replace(/\/$/, '')
  const authorization = `Bearer ${token}`
  const { url, headers } = endpointOf(`${base}/api/${action}`, ['--admin'], { authorization })
  const signal = AbortSignal.timeout(TIMEOUT_MS)
  const request = { method: 'POST', headers, body: JSON.stringify(order), signal }
  const response = await fetch(url, request).catch((error: unknown) => {
    throw new ConfigError(['--admin'], `nothing answers at ${base}: ${explain(error)}`)
  })
  const answer = (await response.json().catch(() => ({}))) as CallerView & { error?: string }
  if (response.ok && Array.isArray(answer.marks)) return answer
  const problem = answer.error ?? `${base} is not Headgate's admin API`
  throw new ConfigError([action], printable(String(problem)))
}

function limitLines({ limits }: CallerView): string[] {
  if (limits.length === 0) return []
  const rows = limits.map(({ rule, plan, name, used, limit, remaining, resetMs }) => {
    const whole = resetMs === 0 ? 'now' : roughly(resetMs)
    return [plan === undefined ? rule : `${rule} (${plan})`, name, used, limit, remaining, whole]
  })
  return ['', ...table([['Rule', 'Limit', 'Used', 'Of', 'Left', 'Whole in'], ...rows])]
}

async function operate(action: Action, caller: string, flags: OperatorFlags): Promise<void> {
  const { admin = process.env.HEADGATE_ADMIN_URL || DEFAULT_ADMIN, json, ...order } = flags
  const view = await ask(admin, action, { caller, ...order })
  const showsLimits = action === 'usage' || action === 'reset'
  if (json) printJson(view)
  else printLines([describeCaller(view, action), ...(showsLimits ? limitLines(view) : [])])
}

export function addOperatorCommands(program: Command): void {
  for (const action of ACTIONS) {
    const command = program
      .command(action)
      .description(DESCRIPTIONS[action])
      .argument('<caller>', 'an address, a /24 or /48, or a part such as user:42 or apiKey:KEY')
    if (action === 'block' || action === 'exempt') {
      command.option('--for <duration>', 'how long it lasts', '1h')
    }
    if (action === 'usage') command.option('--plan <name>', "the caller's plan, for its numbers")
    command
      .option('--rule <name>', 'only in this rule')
      .option(
        '--admin <url>',
        `the dashboard's link (default: HEADGATE_ADMIN_URL, or ${DEFAULT_ADMIN})`,
      )
      .option('--json', 'print the answer as JSON')
      .action((caller: string, flags: OperatorFlags) => operate(action, caller, flags))
  }
}

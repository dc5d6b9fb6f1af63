import type { Command } from 'commander'
import { printJson, printLines } from '../terminal.js'

interface ExplainFlags {
  address: string
  header?: string[]
  json?: boolean
}

/** Reserved for documentation, so it is in nobody's ranges. */
const ANYONE = '192.0.2.1'

async function run(
  policy: string,
  method: string,
  path: string,
  flags: ExplainFlags,
): Promise<void> {
  const { PolicyFile } = await import('../../gateway/policy-file.js')
  const { explain, explanationLines } = await import('./explain.js')
  const { describedRequest } = await import('./request.js')
  const request = describedRequest(method, path, flags.address, flags.header ?? [])
  const explanation = await explain(PolicyFile.read(policy), request)
  if (flags.json) printJson(explanation)
  else printLines(explanationLines(explanation))
}

export function addExplain(program: Command): void {
  program
    .command('explain')
    .description('show which rules match a request, who its caller is, and what limits apply')
    .argument('<policy>', 'a YAML or JSON policy')
    .argument('<method>', 'such as GET')
    .argument('<path>', 'such as /api/search?q=1, or a whole URL')
    .option('--address <ip>', 'where the connection comes from', ANYONE)
    .option(
      '-H, --header <line>',
      'a header such as "X-API-Key: abc"; may be repeated',
      (line: string, earlier: string[] = []) => [...earlier, line],
    )
    .option('--json', 'print the explanation as JSON')
    .action(run)
}

import type { Command } from 'commander'
import type { Flags } from '../gateway/policy-file.js'

export function addServe(program: Command): void {
  program
    .command('serve')
    .description('run the gateway; with no file and no upstream, run an example')
    .argument('[file]', 'a YAML or JSON policy, reloaded when it changes')
    .option('--listen <host:port>', 'where to listen (default: 127.0.0.1:8080)')
    .option('--upstream <url>', 'the backend to protect')
    .option(
      '--limit <limit>',
      'a limit for each client address, such as 100/min; may be repeated',
      (limit: string, earlier: string[] = []) => [...earlier, limit],
    )
    .action(async (file: string | undefined, flags: Flags) => {
      const { serve } = await import('../gateway/serve.js')
      await serve(file, flags)
    })
}

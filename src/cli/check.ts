import type { Command } from 'commander'
import { consoleLogger } from '../support/logger.js'

async function check(name: string): Promise<void> {
  const { PolicyFile } = await import('../gateway/policy-file.js')
  const file = PolicyFile.read(name)
  const store = await file.openStore(consoleLogger, 'checking')
  try {
    const { size } = file.compile({ store, logger: consoleLogger }).rules.byName
    console.log(`${name} is valid: ${size} ${size === 1 ? 'rule' : 'rules'}`)
  } finally {
    await store.close()
  }
}

export function addCheck(program: Command): void {
  program
    .command('check')
    .description('check a policy file and the files that it names, without serving it')
    .argument('<file>', 'a YAML or JSON policy')
    .action(check)
}

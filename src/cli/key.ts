import { randomBytes } from 'node:crypto'
import { text } from 'node:stream/consumers'
import type { Command } from 'commander'
import { ConfigError } from '../support/options.js'

interface KeyFlags {
  user?: string
  org?: string
  plan?: string
  stdin?: boolean
}

async function existingKeys(): Promise<string[]> {
  const keys = (await text(process.stdin)).split(/[\r\n]+/).map((it) => it.trim())
  if (keys.some(Boolean)) return keys.filter(Boolean)
  throw new ConfigError(['--stdin'], 'expected one key on each line, got none')
}

/** JSON's strings are YAML's too. A second `$` keeps a name from being read as a variable. */
function quoted(value: string): string {
  return JSON.stringify(value).replace(/\$(?=\{[A-Za-z_]\w*(?::-[^}]*)?\})/g, '$$$$')
}

async function printEntries({ stdin, ...owner }: KeyFlags): Promise<void> {
  const { hashKey } = await import('../gateway/identity/api-keys.js')
  const keys = stdin ? await existingKeys() : [`hg_${randomBytes(24).toString('base64url')}`]
  for (const key of keys) {
    const entry = Object.entries({ hash: hashKey(key), ...owner })
    console.log(`- { ${entry.map(([name, value]) => `${name}: ${quoted(value)}`).join(', ')} }`)
  }
  if (!stdin) console.error(`The new key, which is stored nowhere: ${keys[0]}`)
}

export function addKey(program: Command): void {
  program
    .command('key')
    .description("make an API key, and print its hash as a line for the policy's key file")
    .option('--user <name>', 'who owns it')
    .option('--org <name>', "the owner's organisation")
    .option('--plan <name>', 'its plan')
    .option('--stdin', 'hash existing keys, one on each line of standard input')
    .action(printEntries)
}

// Runs the suites named on the command line, or all of them.
import { mkdtempSync, readdirSync, rmSync } from 'node:fs'
import os from 'node:os'
import path from 'node:path'

const all = readdirSync(new URL('suites', import.meta.url)).map((file) => file.replace('.ts', ''))
const named = process.argv.slice(2)
const unknown = named.find((name) => !all.includes(name))
if (unknown !== undefined) {
  console.error(`No suite "${unknown}". There are: ${all.join(', ')}`)
  process.exit(2)
}

// Where the gateways that suites start keep their state files.
const state = mkdtempSync(path.join(os.tmpdir(), 'headgate-bench-'))
process.env.STATE_DIRECTORY = state
process.on('exit', () => rmSync(state, { recursive: true, force: true }))

console.log(`Node ${process.versions.node}, ${os.availableParallelism()} x ${os.cpus()[0]?.model}`)
for (const name of named.length > 0 ? named : all) {
  const suite: { run(): Promise<void> } = await import(`./suites/${name}.js`)
  await suite.run()
}

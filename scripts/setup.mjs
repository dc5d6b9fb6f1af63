// Makes a fresh clone ready to run. Plain JavaScript, because nothing is installed yet.
import { spawnSync } from 'node:child_process'
import { statSync } from 'node:fs'

function changedAt(path) {
  return statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? 0
}

function run(command) {
  const { status } = spawnSync(command, { shell: true, stdio: 'inherit' })
  if (status !== 0) process.exit(status ?? 1)
}

if (changedAt('node_modules/.package-lock.json') < changedAt('package-lock.json')) {
  run('npm ci --include=dev --ignore-scripts --no-audit --no-fund --loglevel=error')
}
run('npm run --silent build')

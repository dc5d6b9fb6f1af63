// Installs the programs that `test`, `bench` or `compat` needs. It never uses sudo: Debian's
// packages are installed only for root, and conda-forge's go into `.tools/`.
import { spawnSync } from 'node:child_process'
import {
  findProgram,
  localPrefix,
  onPath,
  PROGRAMS,
  type Program,
  type ProgramName,
  type Purpose,
} from './program-list.js'

const purpose = process.argv[2] as Purpose

function missing(): [ProgramName, Program][] {
  const all = Object.entries(PROGRAMS) as [ProgramName, Program][]
  return all.filter(([name, it]) => it.neededFor.includes(purpose) && !findProgram(name))
}

function run(command: string, args: string[]): void {
  console.log(`> ${command} ${args.join(' ')}`)
  const env = { ...process.env, DEBIAN_FRONTEND: 'noninteractive' }
  spawnSync(command, args, { stdio: ['ignore', 'ignore', 'inherit'], env })
}

function debianPackages(): string[] {
  return missing().flatMap(([, it]) => it.debian ?? [])
}

if (process.getuid?.() === 0 && onPath('apt-get') && debianPackages().length > 0) {
  run('apt-get', ['update'])
  run('apt-get', ['install', '-y', '--no-install-recommends', ...debianPackages()])
}

const conda = onPath('micromamba') ?? onPath('mamba') ?? onPath('conda')
for (const [name, it] of missing()) {
  if (conda === undefined || it.conda === undefined) continue
  const channel = ['--override-channels', '-c', 'conda-forge']
  run(conda, ['create', '-y', '-q', '-p', localPrefix(name), ...channel, it.conda])
}

if (missing().length > 0) {
  const names = missing().map(([name]) => name)
  const remedy =
    debianPackages().length === names.length
      ? `Install with:\n\n  sudo apt-get install ${debianPackages().join(' ')}\n`
      : 'Install micromamba, then run this again.'
  console.error(`Could not install ${names.join(', ')}. ${remedy}`)
  process.exit(1)
}

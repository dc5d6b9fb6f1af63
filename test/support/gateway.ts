// Runs the built `headgate` command, as users do.
import { type ChildProcess, spawn } from 'node:child_process'
import { once } from 'node:events'
import fs from 'node:fs'
import os from 'node:os'
import path from 'node:path'
import { fileURLToPath } from 'node:url'
import { onTestFinished, vi } from 'vitest'

export const COMMAND = fileURLToPath(new URL('../../dist/esm/cli/main.js', import.meta.url))

export interface RunOptions {
  env?: Record<string, string>
  cwd?: string
  /** Written to standard input. */
  input?: string
}

/** A folder that holds `files` until the current test ends. */
export function folderWith(files: Record<string, string | Buffer> = {}) {
  const folder = fs.mkdtempSync(path.join(os.tmpdir(), 'headgate-'))
  onTestFinished(() => fs.rmSync(folder, { recursive: true, force: true }))
  for (const [name, text] of Object.entries(files)) fs.writeFileSync(path.join(folder, name), text)
  return folder
}

/** Starts a program, which is killed when the current test ends. */
export function launch(program: string, args: string[], { env, cwd, input }: RunOptions = {}) {
  const ownState = { STATE_DIRECTORY: folderWith() }
  const variables = { ...process.env, ...ownState, ...env }
  const child: ChildProcess = spawn(program, args, { cwd, env: variables })
  const printed = { stdout: '', stderr: '', both: '' }
  for (const name of ['stdout', 'stderr'] as const) {
    child[name]?.setEncoding('utf8').on('data', (text) => {
      printed[name] += text
      printed.both += text
    })
  }
  child.stdin?.on('error', () => {}).end(input)
  let hasExited = false
  const exited = once(child, 'close').then(([code]) => {
    hasExited = true
    return code as number | null
  })
  onTestFinished(async () => {
    child.kill('SIGKILL')
    await exited
  })

  /** Resolves to the first match in what it has printed, after the first `from` characters. */
  async function waitFor(pattern: RegExp, from = 0) {
    const find = () => pattern.exec(printed.both.slice(from))
    await vi.waitUntil(() => find() ?? hasExited, { timeout: 50_000, interval: 10 }).catch(() => {})
    const match = find()
    if (match === null) throw new Error(`never printed ${pattern}, only:\n${printed.both}`)
    return match
  }

  return {
    child,
    printed,
    exited,
    waitFor,
    /** Standard output and standard error so far. */
    output: () => printed.both,
    /** Resolves to the exit code. */
    stop(signal: NodeJS.Signals = 'SIGTERM') {
      child.kill(signal)
      return exited
    },
  }
}

export function launchCommand(args: string[], options?: RunOptions) {
  return launch(process.execPath, [COMMAND, ...args], options)
}

/** Runs a command to its end. */
export async function runCommand(args: string[], options?: RunOptions) {
  const { exited, printed } = launchCommand(args, options)
  return { code: await exited, stdout: printed.stdout, stderr: printed.stderr }
}

export interface GatewayOptions extends RunOptions {
  /** Further files, beside the policy. */
  files?: Record<string, string | Buffer>
  args?: string[]
}

/** Serves a policy text on a free loopback port until the current test ends. */
export async function startGateway(policy: string, options: GatewayOptions = {}) {
  const folder = folderWith({ 'headgate.yaml': policy, ...options.files })
  const file = path.join(folder, 'headgate.yaml')
  const args = ['serve', file, '--listen', '127.0.0.1:0', ...(options.args ?? [])]
  const running = launchCommand(args, options)
  const [, url] = await running.waitFor(/(?:listening|decisions) on (http:\/\/[^\s,]+)/)

  return {
    ...running,
    /** The proxy's, or without an upstream that of the decision endpoints. */
    url: /is listening on (http:\/\/[^\s,]+)/.exec(running.output())?.[1] ?? (url as string),
    file,
    folder,
    /** Saves a file, and resolves to the log line that says whether it was taken. */
    async edit(text: string, name = 'headgate.yaml') {
      const from = running.output().length
      fs.writeFileSync(path.join(folder, name), text)
      const [line] = await running.waitFor(/(?:reloaded|kept the running policy).*\n/, from)
      return line
    },
  }
}

import { spawn } from 'node:child_process'
import { createInterface } from 'node:readline'
import { onTestFinished } from 'vitest'

/** Runs a server until the current test ends. Resolves to its first line of output, its URL. */
export async function serverProcess(command: string, args: string[], env = {}) {
  const child = spawn(command, args, {
    env: { ...process.env, PORT: '0', ...env },
    stdio: ['ignore', 'pipe', 'inherit'],
  })
  onTestFinished(() => void child.kill('SIGKILL'))
  for await (const line of createInterface(child.stdout)) return line
  throw new Error(`${command} ${args.join(' ')} ended before it served`)
}

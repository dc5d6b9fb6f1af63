// Real Redis servers on loopback, for tests and benchmarks.
import { type ChildProcess, spawn } from 'node:child_process'
import { once } from 'node:events'
import fs from 'node:fs'
import os from 'node:os'
import path from 'node:path'
import { setTimeout } from 'node:timers/promises'
import { Redis } from 'ioredis'
import { freePort, waitForPort } from './ports.js'
import { type ProgramName, program } from './program-list.js'

export interface RedisServerOptions {
  program?: ProgramName
  /** Lines of redis.conf. */
  config?: string[]
  /** Arguments that follow the configuration file, such as `--sentinel`. */
  args?: string[]
}

export interface RedisServer {
  url: string
  port: number
  /** Runs one command on a connection of its own. */
  command(name: string, ...args: (string | number)[]): Promise<unknown>
  /** The server keeps accepting connections and answers nothing, until `thaw`. */
  freeze(): void
  thaw(): void
  kill(): Promise<void>
  /** Starts again on the same port, with no data. */
  restart(): Promise<void>
  stop(): Promise<void>
}

export interface RedisCluster {
  url: string
  nodes: RedisServer[]
  stop(): Promise<void>
}

const SLOTS = 16_384
const running = new Set<ChildProcess>()
process.once('exit', () => {
  for (const child of running) child.kill('SIGKILL')
})

export async function startRedis(options: RedisServerOptions = {}): Promise<RedisServer> {
  const port = await freePort()
  const folder = fs.mkdtempSync(path.join(os.tmpdir(), 'headgate-redis-'))
  const file = path.join(folder, 'redis.conf')
  const base = [`port ${port}`, 'bind 127.0.0.1', 'save ""', `dir "${folder}"`]
  fs.writeFileSync(file, [...base, ...(options.config ?? [])].join('\n'))
  let child: ChildProcess

  async function launch(): Promise<void> {
    const args = [file, ...(options.args ?? [])]
    child = spawn(program(options.program ?? 'redis-server'), args, { stdio: 'ignore' })
    running.add(child)
    await waitForPort(port)
  }

  async function kill(): Promise<void> {
    if (running.delete(child) && child.kill('SIGKILL')) await once(child, 'exit')
  }

  await launch()
  return {
    url: `redis://127.0.0.1:${port}`,
    port,
    async command(name: string, ...args: (string | number)[]): Promise<unknown> {
      const client = new Redis(port, '127.0.0.1', { protocol: 2, enableReadyCheck: false })
      try {
        return await client.call(name, ...args)
      } finally {
        client.disconnect()
      }
    },
    freeze: (): void => void child.kill('SIGSTOP'),
    thaw: (): void => void child.kill('SIGCONT'),
    kill,
    restart: (): Promise<void> => kill().then(launch),
    async stop(): Promise<void> {
      await kill()
      fs.rmSync(folder, { recursive: true, force: true })
    },
  }
}

/** Three primaries, each with a third of the slots. */
export async function startCluster(options: RedisServerOptions = {}): Promise<RedisCluster> {
  const nodes: RedisServer[] = []
  for (let index = 0; index < 3; index++) {
    const busPort = await freePort()
    const config = ['cluster-enabled yes', `cluster-port ${busPort}`, ...(options.config ?? [])]
    const node = await startRedis({ ...options, config })
    const firstSlot = (nth: number): number => Math.round((nth * SLOTS) / 3)
    await node.command('CLUSTER', 'ADDSLOTSRANGE', firstSlot(index), firstSlot(index + 1) - 1)
    await node.command('CLUSTER', 'SET-CONFIG-EPOCH', index + 1)
    for (const other of nodes) {
      await other.command('CLUSTER', 'MEET', '127.0.0.1', node.port, busPort)
    }
    nodes.push(node)
  }
  for (const node of nodes) {
    while (!String(await node.command('CLUSTER', 'INFO')).includes('cluster_state:ok')) {
      await setTimeout(100)
    }
  }
  return {
    url: `redis+cluster://${nodes.map(({ port }) => `127.0.0.1:${port}`).join(',')}`,
    nodes,
    stop: async (): Promise<void> => void (await Promise.all(nodes.map((it) => it.stop()))),
  }
}

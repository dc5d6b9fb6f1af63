import { fork } from 'node:child_process'
import { once } from 'node:events'
import type { NodeSetup, Order } from './node-worker.js'

export interface NodeProcess {
  port: number
  /** Resolves to how many were allowed. */
  take(limits: string, key: string, times?: number): Promise<number>
  used(limits: string, key: string): Promise<number>
  peers(): Promise<number>
  kill(): Promise<void>
  /** Resolves to the exit code, once the store has closed and the process has ended by itself. */
  leave(): Promise<number>
}

/** Starts a gossip node in a process of its own. */
export async function startNodeProcess(setup: NodeSetup): Promise<NodeProcess> {
  const worker = new URL('node-worker.ts', import.meta.url)
  const child = fork(worker, [JSON.stringify(setup)], { execArgv: ['--import', 'tsx'] })
  const exited = once(child, 'exit')
  const waiting: ((reply: number) => void)[] = []
  child.on('message', (reply) => waiting.shift()?.(reply as number))
  const reply = (): Promise<number> => new Promise((resolve) => waiting.push(resolve))
  const ask = (order: Order): Promise<number> => {
    child.send(order)
    return reply()
  }
  const port = await Promise.race([reply(), exited])
  if (typeof port !== 'number') throw new Error(`the node on ${setup.listen} did not start`)
  return {
    port,
    take: (limits: string, key: string, times = 1): Promise<number> =>
      ask({ verb: 'take', limits, key, times }),
    used: (limits: string, key: string): Promise<number> => ask({ verb: 'used', limits, key }),
    peers: (): Promise<number> => ask({ verb: 'peers' }),
    async kill(): Promise<void> {
      child.kill('SIGKILL')
      await exited
    },
    async leave(): Promise<number> {
      child.disconnect()
      return (await exited)[0]
    },
  }
}

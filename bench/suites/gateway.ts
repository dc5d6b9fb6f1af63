import { fileURLToPath } from 'node:url'
import { load, PROXIES, type Server, startBackend } from '../gateway/programs.js'
import { interleave } from '../support/measure.js'
import { printComparison } from '../support/report.js'

const WARM_UP_SECONDS = 3
const SECONDS = 2
const WORKLOADS = {
  'GET, small responses': undefined,
  "POST with a small body and a browser's headers": fileURLToPath(
    new URL('../gateway/post.lua', import.meta.url),
  ),
}

export async function run(): Promise<void> {
  const backend = await startBackend()
  const proxies = new Map<string, Server>()
  try {
    for (const [name, start] of Object.entries(PROXIES)) proxies.set(name, await start(backend.url))
    for (const [title, script] of Object.entries(WORKLOADS)) {
      for (const { url } of proxies.values()) await load(url, WARM_UP_SECONDS, script)
      const samples = await interleave([...proxies.keys()], (name) =>
        load((proxies.get(name) as Server).url, SECONDS, script),
      )
      printComparison(`Gateway: ${title}, 64 connections`, 'requests/s', 'higher', samples)
    }
  } finally {
    await Promise.all([backend, ...proxies.values()].map((it) => it.stop()))
  }
}

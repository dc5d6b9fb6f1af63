import path from 'node:path'
import { pathToFileURL } from 'node:url'
import { afterEach, expect, it, vi } from 'vitest'
import { Policy } from '../../src/http/index.js'
import { createLimiter, memoryStore } from '../../src/index.js'
import { folderWith, launch, startGateway } from '../support/gateway.js'

afterEach(() => {
  vi.unstubAllEnvs()
  vi.unstubAllGlobals()
})

function warningsOf(options = {}) {
  vi.stubGlobal(Symbol.for('headgate.defaultStore'), undefined)
  const warnings = []
  const logger = { warn: (message) => warnings.push(message) }
  for (const name of ['a', 'b']) new Policy({ name, limits: '1/s', logger, ...options })
  createLimiter({ name: 'c', limits: '1/s', ...options })
  return warnings
}

it.each([
  ['KUBERNETES_SERVICE_HOST', 'in a Kubernetes pod'],
  ['AWS_LAMBDA_FUNCTION_NAME', 'on AWS Lambda'],
  ['K_SERVICE', 'on Cloud Run'],
  ['FUNCTIONS_WORKER_RUNTIME', 'on Azure Functions'],
  ['VERCEL', 'on Vercel'],
])('warns once under %s, unless the store was chosen', (variable, place) => {
  vi.stubEnv(variable, '1')
  expect(warningsOf()).toEqual([expect.stringContaining(place)])
  expect(warningsOf({ store: memoryStore() })).toEqual([])
})

it('warns on Cloudflare Workers, which have no process', () => {
  vi.stubGlobal('navigator', { userAgent: 'Cloudflare-Workers' })
  vi.stubGlobal('process', undefined)
  const warnings = warningsOf()
  vi.unstubAllGlobals()
  expect(warnings).toEqual([expect.stringContaining('on Cloudflare Workers')])
})

it('warns in a cluster worker, and not in its primary', async () => {
  const main = `
    import cluster from 'node:cluster'
    import { createLimiter } from '${pathToFileURL('dist/esm/index.js')}'
    createLimiter({ name: 'api', limits: '1/s' })
    if (cluster.isPrimary) cluster.fork()
    else process.disconnect()`
  const file = path.join(folderWith({ 'main.mjs': main }), 'main.mjs')
  const { exited, output } = launch(process.execPath, [file], {
    env: { KUBERNETES_SERVICE_HOST: '' },
  })
  expect(await exited).toBe(0)
  expect(output()).toMatch(/^headgate: .* in a cluster worker .* multiplies every limit.*\n$/)
})

it('warns in a gateway whose file names no store', async () => {
  const policy = 'upstream: http://127.0.0.1:9\nrules: [{ name: api, limits: 1/s }]\n'
  const env = { KUBERNETES_SERVICE_HOST: '127.0.0.1' }
  const gateways = [policy, `${policy}store: memory`].map((text) => startGateway(text, { env }))
  const warnings = gateways.map(async (starting) => {
    const gateway = await starting
    await gateway.stop()
    return gateway.output().match(/multiplies every limit/g)?.length ?? 0
  })
  expect(await Promise.all(warnings)).toEqual([1, 0])
})

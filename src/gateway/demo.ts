// What `serve` runs when it is given nothing to protect.
import { once } from 'node:events'
import http from 'node:http'
import type { AddressInfo } from 'node:net'
import { fileURLToPath } from 'node:url'

export const EXAMPLE_POLICY = fileURLToPath(
  new URL('deploy/example/headgate.yaml', import.meta.resolve('headgate/package.json')),
)

/** Starts a backend that answers everything, and resolves to its URL. */
export async function startDemoBackend(): Promise<string> {
  const server = http.createServer((request, response) => {
    const message = 'Hello from the example backend'
    response.setHeader('Content-Type', 'application/json')
    response.end(`${JSON.stringify({ message, method: request.method, path: request.url })}\n`)
  })
  await once(server.listen(0, '127.0.0.1').unref(), 'listening')
  return `http://127.0.0.1:${(server.address() as AddressInfo).port}`
}

export function demoTips(url: string): string[] {
  return [
    `This is the example policy, ${EXAMPLE_POLICY}`,
    'Try the free plan, then a premium key, and compare the X-RateLimit headers:',
    '',
    `  curl -i ${url}/api/hello`,
    `  curl -i ${url}/api/hello -H "X-API-Key: example-premium-key"`,
    '',
  ]
}

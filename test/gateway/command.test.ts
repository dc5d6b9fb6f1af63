import { once } from 'node:events'
import fs from 'node:fs'
import http from 'node:http'
import path from 'node:path'
import { describe, expect, onTestFinished, test } from 'vitest'
import { folderWith, launchCommand, runCommand, startGateway } from '../support/gateway.js'
import { send, serve, statuses } from '../support/net.js'
import { allowance, echoBackend, eventually } from './rig.js'

const LISTENING = /listening on (http:[^,]+)/

function limitOf(upstream: string, limit: number) {
  const limits = `{ algorithm: sliding-log, limit: ${limit}, window: 1h }`
  return `upstream: ${upstream}\nrules:\n  - name: api\n    limits: ${limits}\n`
}

describe('serve', () => {
  test('with nothing runs the example policy, and prints two curl lines that work', async () => {
    const demo = launchCommand(['serve', '--listen', '0'], { cwd: folderWith() })
    const [, url, target, key] = await demo.waitFor(
      /curl -i (http:\/\/127\.0\.0\.1:\d+)(\S+)\n\s*curl -i \1\2 -H "X-API-Key: (\S+)"/,
    )
    const limitAt = async (path: string, apiKey = '', method = 'GET') => {
      const response = await send(url, path, { method, headers: { 'x-api-key': apiKey } })
      expect(response.body).toContain('Hello')
      return response.headers['x-ratelimit-limit']
    }
    const keys = ['', 'example-basic-key', key, 'example-enterprise-key']
    const limits = await Promise.all(keys.map((it) => limitAt(target, it)))
    expect(limits).toEqual(['100', '1000', '10000', '100000'])
    expect([await limitAt('/login', '', 'POST'), await limitAt('/catalog/1')]).toEqual([
      '5',
      '1000',
    ])
    expect(await demo.stop('SIGINT')).toBe(0)
  })

  test('with flags alone protects a backend', async () => {
    const { url: upstream } = await echoBackend()
    const limits = ['--limit', '2/hour', '--limit', '100/day']
    const gateway = launchCommand(['serve', '--listen', '0', '--upstream', upstream, ...limits])
    const [, url] = await gateway.waitFor(LISTENING)
    expect(await statuses([1, 2, 3].map(() => () => send(url)))).toEqual([200, 200, 429])
  })

  test('says in one line why it cannot start', async () => {
    const taken = new URL(await serve(() => {})).host
    // Without a monitor, whose default port another program may hold.
    const unwatched = '{ upstream: "http://127.0.0.1:1", monitor: false, rules: [] }'
    const cwd = folderWith({ 'p.yaml': 'rules: []', 'q.yaml': unwatched })
    const results = await Promise.all([
      runCommand(['serve', '--limit', '5/mni']),
      runCommand(['serve', 'q.yaml', '--listen', taken], { cwd }),
      runCommand(['serve', 'p.yaml'], { cwd }),
    ])
    expect(results.map((it) => `${it.code} ${it.stderr}`)).toEqual([
      expect.stringMatching(/^1 headgate: --limit: expected a limit .* got "5\/mni"\n$/),
      `1 headgate: --listen: cannot listen on ${taken}: the port is in use\n`,
      expect.stringMatching(/^1 headgate: p.yaml:1: nothing to serve.*\n$/),
    ])
  })

  test('on SIGTERM finishes what is in flight, takes nothing new, and exits', async () => {
    const held: http.ServerResponse[] = []
    const upstream = await serve((_, response) => held.push(response))
    const gateway = await startGateway(`${limitOf(upstream, 1000)}timeouts: { drain: 10m }`)
    const agent = new http.Agent({ keepAlive: true })
    const answer = once(http.get(gateway.url, { agent }), 'response')
    await eventually(() => expect(held).toHaveLength(1))
    const exited = gateway.stop()
    await gateway.waitFor(/finishing the requests/)
    await eventually(() => expect(send(gateway.url)).rejects.toThrow('ECONNREFUSED'))

    const large = Buffer.alloc(8 * 2 ** 20)
    held[0]?.end(large)
    const [response] = await answer
    expect(Buffer.concat(await response.toArray()).length).toBe(large.length)
    expect(await exited).toBe(0)
  })

  test('on SIGTERM waits no longer than the drain timeout', async () => {
    const upstream = await serve((_, response) => response.flushHeaders())
    const gateway = await startGateway(`${limitOf(upstream, 9)}timeouts: { drain: 50ms }`)
    const [endless] = await once(http.get(gateway.url), 'response')
    const cutOff = expect(endless.toArray()).rejects.toThrow('aborted')
    expect(await gateway.stop()).toBe(0)
    await cutOff
  })
})

describe('a reload', () => {
  test('keeps counts and connections, and a bad edit keeps the policy', async () => {
    const [first, second] = [await echoBackend(), await echoBackend()]
    const gateway = await startGateway(limitOf(first.url, 5))
    const agent = new http.Agent({ keepAlive: true })
    onTestFinished(() => agent.destroy())
    const ports = new Set()
    async function call() {
      const [response] = await once(http.get(gateway.url, { agent }), 'response')
      ports.add(response.socket.localPort)
      await response.toArray()
      return response.headers['x-ratelimit-remaining']
    }

    expect(await call()).toBe('4')
    expect(await gateway.edit(limitOf(second.url, -1))).toMatch(/kept.*headgate\.yaml:4: rules/)
    expect(await call()).toBe('3')
    await gateway.edit(`${limitOf(second.url, 50)}store: { maxKeys: 10 }`)
    expect(await call()).toBe('47')
    expect([first.seen.length, second.seen.length, ports.size]).toEqual([2, 1, 1])
    expect(gateway.output()).toContain('the change to store needs a restart')
  })

  test('follows a link that is swapped as Kubernetes swaps it', async () => {
    const { url: upstream } = await echoBackend()
    const mount = folderWith()
    function publish(limit: number) {
      const version = folderWith({ 'p.yaml': limitOf(upstream, limit) })
      fs.utimesSync(path.join(version, 'p.yaml'), 0, 0)
      fs.symlinkSync(version, path.join(mount, '..data_tmp'))
      fs.renameSync(path.join(mount, '..data_tmp'), path.join(mount, '..data'))
    }
    publish(5)
    fs.symlinkSync('..data/p.yaml', path.join(mount, 'p.yaml'))
    const gateway = launchCommand(['serve', 'p.yaml', '--listen', '0'], { cwd: mount })
    const [, url] = await gateway.waitFor(LISTENING)
    expect(await allowance(url)).toBe('4 of 5')
    publish(9)
    await gateway.waitFor(/reloaded/)
    expect(await allowance(url)).toBe('7 of 9')
  })

  test('brings in the keys that the key command made', async () => {
    const { url: upstream } = await echoBackend()
    const policy = `upstream: ${upstream}
identity: { apiKeys: { file: keys.yaml } }
rules: [{ name: api, by: user, plans: { free: 2/hour, pro: 9/hour } }]`
    // biome-ignore lint/suspicious/noTemplateCurlyInString: a name must not become a variable
    const owner = ['--user', 'ann: "${X}", #1', '--plan', 'pro']
    const [gateway, made, imported] = await Promise.all([
      startGateway(policy, { files: { 'keys.yaml': '[]' } }),
      runCommand(['key', ...owner]),
      runCommand(['key', '--stdin', ...owner], { input: '\uFEFFold-1\r\n\r\nold-2\r\n' }),
    ])
    const [key] = /hg_\S+/.exec(made.stderr) ?? ['']
    expect(made.stdout).not.toContain(key)
    // Large enough to be parsed on another thread.
    const keys = `${made.stdout}${imported.stdout}# ${'-'.repeat(40_000)}\n`
    expect(await gateway.edit(`${keys}- hash: 1`, 'keys.yaml')).toMatch(/kept.*keys\.yaml:5: /)
    await gateway.edit(keys, 'keys.yaml')
    expect(await allowance(gateway.url, { 'x-api-key': key })).toBe('8 of 9')
    expect(await allowance(gateway.url, { 'x-api-key': 'old-1' })).toBe('7 of 9')
  })
})

test('check passes a good file without touching its store, and fails a bad one', async () => {
  const server = http.createServer()
  let connections = 0
  const { host } = new URL(await serve(server.on('connection', () => connections++)))
  const cwd = folderWith({
    'good.yaml': `${limitOf('http://a', 5)}store: redis://${host}`,
    'bad.yaml': limitOf('http://a', 1.5),
  })
  const [good, bad, missing] = await Promise.all(
    ['good.yaml', 'bad.yaml', 'none.yaml'].map((it) => runCommand(['check', it], { cwd })),
  )
  expect(good).toEqual({ code: 0, stdout: 'good.yaml is valid: 1 rule\n', stderr: '' })
  expect(connections).toBe(0)
  expect(bad).toMatchObject({ code: 1, stderr: expect.stringMatching(/^headgate: bad.yaml:4: /) })
  expect(missing).toMatchObject({ code: 1, stderr: 'headgate: none.yaml: no such file\n' })
})

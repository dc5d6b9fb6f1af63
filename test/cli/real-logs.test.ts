import fs from 'node:fs'
import net from 'node:net'
import path from 'node:path'
import { expect, it } from 'vitest'
import { program } from '../../scripts/program-list.js'
import { folderWith, launch } from '../support/gateway.js'
import { freePort, send, waitForPort } from '../support/net.js'
import { runNginx } from '../support/nginx-config.js'
import { replayed } from './logs.js'

const POLICY = `rules:
  - { name: api, match: /api/*, limits: 3/hour }
  - { name: keys, match: /keyed, by: "header:x-api-key", unverified: true, limits: 1/hour }`

/** Ten requests: two too many from one address, and three with one key from three addresses. */
async function sendTraffic(port) {
  const from = (localAddress, target, headers = {}) =>
    send(`http://127.0.0.1:${port}`, target, { localAddress, headers })
  const hostile = { 'User-Agent': '" 200 0 "\\ 10.9.9.9 - - [01/Jan/2020:00:00:00 +0000] é' }
  for (const target of ['/api/a', '/API/b', '//api/c', '/api/"d', '/%61pi/e?q="']) {
    await from('127.0.0.2', target, hostile)
  }
  for (const target of ['/api/a', '/other']) await from('127.0.0.3', target)
  for (const last of [4, 5, 6]) await from(`127.0.0.${last}`, '/keyed', { 'X-API-Key': 'k1' })
}

const API = { name: 'api', matched: 6, topClients: [{ client: '127.0.0.2', refused: 2 }] }

it('reads what nginx writes, junk included', async () => {
  const port = await freePort()
  const fields = ['time_iso8601', 'remote_addr', 'request', 'status', 'http_x_api_key']
  const json = fields.map((name) => `"${name}":"$${name}"`).join()
  const nginx = await runNginx(
    `events {}
     http {
       log_format json escape=json '{${json}}';
       access_log json.log json;
       server { listen 127.0.0.1:${port}; return 200; }
     }`,
    port,
  )
  await sendTraffic(port)
  await net.connect(port, '127.0.0.1').end('\x16\x03\x01\x02"\r\n\r\n').toArray()
  await nginx.stop('SIGQUIT')

  const logOf = (name) => fs.readFileSync(path.join(nginx.folder, name))
  const combined = await replayed(POLICY, logOf('access.log'))
  expect(combined).toMatchObject({ requests: 11, skipped: 0, rules: [API, { refused: 0 }] })
  expect(combined.notExercised).toMatchObject([{ rule: 'keys' }])
  const structured = await replayed(POLICY, logOf('json.log'))
  expect(structured).toMatchObject({ requests: 11, skipped: 0, rules: [API, { refused: 2 }] })
})

it('reads what Caddy writes, and skips its other messages', async () => {
  const port = await freePort()
  const site = `http://:${port} {\n bind 127.0.0.1\n log\n respond ok\n}`
  const home = folderWith({ Caddyfile: `{\n admin off\n auto_https off\n}\n${site}\n` })
  const env = { HOME: home, XDG_CONFIG_HOME: home, XDG_DATA_HOME: home }
  const caddy = launch(program('caddy'), ['run', '--config', 'Caddyfile'], { cwd: home, env })
  await waitForPort(port)
  await sendTraffic(port)
  await caddy.stop()

  const report = await replayed(POLICY, caddy.printed.stderr)
  expect(report).toMatchObject({ requests: 10, notExercised: [], rules: [API, { refused: 2 }] })
  expect(report.skipped).toBeGreaterThan(0)
  expect(Math.abs(Date.parse(report.from) - Date.now())).toBeLessThan(600_000)
})

import { expect, test } from 'vitest'
import { program } from '../../scripts/program-list.js'
import { folderWith, launch } from '../support/gateway.js'
import { waitForPort } from '../support/net.js'
import { behind, expectLimits, TOKEN } from './front-proxy.js'

const ALLOWED = { 'x-ratelimit-limit': '2', 'x-ratelimit-remaining': '1' }

test('nginx gives its client the 429 and its headers', async () => {
  const setup = await behind('deploy/nginx/forward-auth.conf')
  const temporary = ['client_body', 'proxy', 'fastcgi', 'uwsgi', 'scgi']
  const folder = folderWith({
    'nginx.conf': `daemon off; master_process off; pid nginx.pid; events {}
      http {
        access_log off;
        ${temporary.map((it) => `${it}_temp_path ${it};`).join(' ')}
        ${setup.text.replace('X-Headgate-Token ""', `X-Headgate-Token "${TOKEN}"`)}
      }`,
  })
  launch(program('nginx'), ['-p', folder, '-c', 'nginx.conf', '-e', 'stderr'])
  await waitForPort(setup.port)
  expect((await expectLimits(setup)).headers).toMatchObject(ALLOWED)
})

test('Caddy gives its client the 429 and its headers', async () => {
  const setup = await behind('deploy/caddy/Caddyfile')
  const cwd = folderWith({ Caddyfile: `{\nadmin off\n}\n${setup.text}` })
  const env = { HEADGATE_TOKEN: TOKEN, XDG_CONFIG_HOME: cwd, XDG_DATA_HOME: cwd }
  launch(program('caddy'), ['run'], { cwd, env })
  await waitForPort(setup.port)
  expect((await expectLimits(setup)).headers).toMatchObject(ALLOWED)
})

import { expect, it } from 'vitest'
import { program } from '../../scripts/program-list.js'
import { serverProcess } from '../adapters/process.js'
import { send } from '../support/net.js'

const SERVER = 'test/compat/runtime-server.mjs'

it.each([
  ['bun', ['--no-install', SERVER]],
  ['deno', ['run', '--no-lock', '--no-remote', '--allow-net=127.0.0.1', SERVER]],
] as const)('runs the core, Fetch handlers and Hono on %s', async (runtime, args) => {
  const url = await serverProcess(program(runtime), [...args], { DENO_NO_UPDATE_CHECK: '1' })
  const twice = async (path) => [await send(url, path), await send(url, path)]

  expect(await twice('/core')).toMatchObject([{ body: 'true' }, { body: 'false' }])
  for (const name of ['fetch', 'hono']) {
    expect(await twice(`/${name}/limited`)).toMatchObject([
      { status: 200, body: name, headers: { 'x-ratelimit-remaining': '0' } },
      { status: 429, headers: { 'x-ratelimit-resource': name } },
    ])
    const another = await send(url, `/${name}/limited`, { localAddress: '127.0.0.2' })
    expect(another.status).toBe(200)
    expect(await twice(`/${name}/stale`)).toMatchObject([
      { status: 200 },
      { status: 200, body: `${name} stale`, headers: { age: expect.any(String) } },
    ])
    expect(await twice(`/${name}/slot`)).toMatchObject([{ status: 200 }, { status: 200 }])
    expect(await send(url, `/${name}/moved`)).toMatchObject({
      status: 307,
      headers: { 'x-ratelimit-limit': '1' },
    })
  }
})

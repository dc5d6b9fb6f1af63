import { execFileSync } from 'node:child_process'
import fs from 'node:fs'
import os from 'node:os'
import path from 'node:path'
import { Redis } from 'ioredis'
import { createSentinel } from 'redis'
import { expect, it, onTestFinished } from 'vitest'
import { program } from '../../../scripts/program-list.js'
import { redisStore } from '../../../src/stores/redis/index.js'
import { freePort } from '../../support/net.js'
import { redisForTest } from '../../support/redis.js'
import { eventually, inProcess, open, quota, usedOnceBack } from './rig.js'

it('connects over TLS with a user, a password and a database', async () => {
  const folder = fs.mkdtempSync(path.join(os.tmpdir(), 'headgate-tls-'))
  onTestFinished(() => fs.rmSync(folder, { recursive: true }))
  const [key, cert] = ['key.pem', 'cert.pem'].map((it) => path.join(folder, it))
  const request = 'req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -subj /CN=test'
  const more = ['-addext', 'subjectAltName=IP:127.0.0.1', '-keyout', key, '-out', cert]
  execFileSync(program('openssl'), [...request.split(' '), ...more], { stdio: 'ignore' })
  const port = await freePort()
  const server = await redisForTest({
    config: [
      `tls-port ${port}`,
      `tls-key-file ${key}`,
      `tls-cert-file ${cert}`,
      'tls-auth-clients no',
      'user app on >p@ss/1 ~headgate:* +@all',
    ],
  })
  const url = `REDISS://app:p%40ss%2F1@127.0.0.1:${port}/3\r\n`
  const tls = { ca: fs.readFileSync(cert) }
  expect((await open({ url, tls }).limiter('5/min').take('k')).degraded).toBe(false)
  expect(await server.command('INFO', 'keyspace')).toContain('db3:keys=1')

  const failures = [
    [{ url }, 'self-signed'],
    [{ url: url.replace('%2F1', 'hunter2'), tls }, 'WRONGPASS'],
  ]
  for (const [options, cause] of failures) {
    const { limiter, logged } = open(options)
    await limiter('5/min').take('k')
    expect(logged).toEqual([expect.stringContaining(cause)])
    expect(logged[0]).not.toContain('hunter2')
  }
})

it('follows a Sentinel failover with every client', async () => {
  const primary = await redisForTest({ config: ['repl-diskless-sync-delay 0'] })
  const replica = await redisForTest({ config: [`replicaof 127.0.0.1 ${primary.port}`] })
  await eventually(async () => expect(await replica.command('INFO')).toContain('link_status:up'))
  const config = [
    `sentinel monitor main 127.0.0.1 ${primary.port} 1`,
    'sentinel down-after-milliseconds main 2000',
    'sentinel failover-timeout main 3000',
  ]
  const sentinel = await redisForTest({ config, args: ['--sentinel'] })
  const sentinels = [{ host: '127.0.0.1', port: sentinel.port }]
  const url = `redis+sentinel://127.0.0.1:${await freePort()},127.0.0.1:${sentinel.port}/main`
  const sources = [
    { url },
    { client: new Redis({ name: 'main', sentinels, lazyConnect: true }) },
    { client: createSentinel({ name: 'main', sentinelRootNodes: sentinels }) },
  ]
  const limiters = sources.map((it) =>
    open({ ...it, timeout: '2s' }).limiter(quota(9), { name: 'api' }),
  )
  for (const api of limiters) await usedOnceBack(api, 'k').then(() => api.take('k'))
  const idle = `const store = redisStore({ url: '${url}', timeout: '30s' })
    console.log((await createLimiter({ name: 'idle', limits: '5/min', store }).peek('k')).degraded)`
  expect(await inProcess(idle)).toBe('false')
  await eventually(async () => expect(await replica.command('DBSIZE')).toBe(1))

  await primary.kill()
  for (const decision of await Promise.all(limiters.map((it) => it.take('other')))) {
    expect(decision.allowed).toBe(true)
  }
  for (const api of limiters) expect(await usedOnceBack(api, 'k')).toEqual([3])
})

it.each([
  [{}, 'expected one of url, client, sendCommand, got none'],
  [{ url: 'redis://127.0.0.1:1', client: {} }, 'got url and client'],
  [{ uri: 'redis://127.0.0.1:1' }, 'uri: unknown option'],
  [{ client: {} }, 'client: expected a client'],
  [{ url: 'https://:hunter2@127.0.0.1' }, 'url: this is not a Redis URL'],
  [{ url: 'redis://:hunter2@127.0.0.1:99999' }, 'a host or port is not valid'],
  [{ url: 'redis://:hunter2%@127.0.0.1:1' }, '% must be written %25'],
  [{ url: 'redis://127.0.0.1:1/first' }, 'the database is not a number'],
  [{ url: 'redis://127.0.0.1:1,127.0.0.1:2' }, 'several hosts need +cluster or +sentinel'],
  [{ url: 'redis://127.0.0.1:1?ssl=1' }, 'the only parameters are'],
  [{ url: 'redis+sentinel://127.0.0.1:1' }, "the primary's name is missing"],
  [{ url: 'redis://127.0.0.1:1', prefix: '{a}' }, 'prefix: expected text without braces'],
  [{ url: 'redis://127.0.0.1:1', timeout: 0 }, 'timeout: expected a duration'],
])('refuses %o', (options, message) => {
  expect(() => redisStore(options)).toThrow(message)
  expect(() => redisStore(options)).not.toThrow('hunter2')
})

import { execFile, spawn } from 'node:child_process'
import { once } from 'node:events'
import { promisify } from 'node:util'
import { afterAll, beforeAll, expect, it, onTestFinished, vi } from 'vitest'
import { endpointOf } from '../../examples/payments/stripe.js'
import { createPacer } from '../../src/pacer/index.js'
import { redisStore } from '../../src/stores/redis/index.js'
import { manualClock } from '../../src/testing/index.js'
import { startRedis } from '../support/redis.js'

const run = promisify(execFile)
let redis: Awaited<ReturnType<typeof startRedis>>
beforeAll(async () => {
  redis = await startRedis()
})
afterAll(() => redis.stop())

function connect(options = {}) {
  const store = redisStore({ url: redis.url, ...options })
  onTestFinished(() => store.close())
  return store
}

function script(body: string) {
  const imports = `
    import { createPacer } from 'headgate/pacer'
    import { redisStore } from 'headgate/redis'
    const store = process.argv[1] ? redisStore({ url: process.argv[1] }) : undefined`
  return ['--input-type=module', '-e', `${imports}\n${body}`]
}

it('creates 500 payments from 4 processes with the Stripe SDK, and none is refused', async () => {
  const env = { ...process.env, REDIS_URL: redis.url }
  const { stdout } = await run(process.execPath, ['--import', 'tsx', 'examples/payments/main.ts'], {
    env,
  })
  expect(JSON.parse(stdout)).toMatchObject({ processes: 4, payments: 500, refused: 0 })
})

it.each([
  ['/v1/payment_intents', 'POST /v1/payment_intents'],
  ['/v1/payment_intents/pi_3MtwBwLkdI/confirm', 'POST /v1/payment_intents/:id/confirm'],
  ['/v1/checkout/sessions/cs_test_a11YYuf/expire', 'POST /v1/checkout/sessions/:id/expire'],
])('names the Stripe endpoint of %s', (path, endpoint) => {
  const url = new URL(path, 'http://127.0.0.1')
  expect(endpointOf({ method: 'POST', url, headers: new Headers() })).toBe(endpoint)
})

it.each(['memory', 'Redis'])(
  'on %s, lives while jobs wait and exits when none do',
  async (kind) => {
    const body = `
    const quick = createPacer({ name: 'quick', rate: '20/s', concurrency: 1, store })
    for (const n of [1, 2, 3]) quick.schedule(() => console.log('job' + n))
    const slow = createPacer({ name: 'slow', rate: '1/hour', store })
    await slow.schedule(() => {})
    slow.schedule(() => {}, { signal: AbortSignal.timeout(50) }).catch(() => {})`
    const { stdout } = await run(process.execPath, [
      ...script(body),
      kind === 'Redis' ? redis.url : '',
    ])
    expect(stdout).toBe('job1\njob2\njob3\n')
  },
)

it('starts the next job when the process that held the slot dies', async () => {
  const options = { name: 'dying', rate: '100/s', concurrency: 1, lease: 1000 }
  const body = `createPacer({ ...${JSON.stringify(options)}, store }).schedule(() => {
    console.log('running')
    return new Promise((done) => setTimeout(done, 60_000))
  })`
  const child = spawn(process.execPath, [...script(body), redis.url])
  onTestFinished(() => void child.kill())
  await once(child.stdout, 'data')
  const next = createPacer({ ...options, store: connect() }).schedule(() => child.killed)
  child.kill('SIGKILL')
  expect(await next).toBe(true)
})

it('shares turns, key rates and the pause through Redis', async () => {
  const clock = manualClock()
  const options = { name: 'shared', rate: '10/s', ratePerKey: '1/s' }
  const a = createPacer({ ...options, store: connect({ clock, timeout: '30s' }) })
  const b = createPacer({ ...options, store: connect({ clock, timeout: '30s' }) })
  const job = vi.fn()
  const tooLate = { code: 'max-wait' }

  await a.schedule(job, { key: 'k' })
  await expect(b.schedule(job, { maxWait: 50 })).rejects.toMatchObject(tooLate)
  clock.advance(100)
  await expect(b.schedule(job, { key: 'k', maxWait: 800 })).rejects.toMatchObject(tooLate)
  await b.schedule(job)
  clock.advance(100)
  await a.pause('1min')
  await expect(b.schedule(job, { maxWait: '59s' })).rejects.toMatchObject(tooLate)
  clock.advance('1min')
  await b.schedule(job, { key: 'k' })
  expect(job).toHaveBeenCalledTimes(3)
})

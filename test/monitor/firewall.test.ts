import { describe, expect, it } from 'vitest'
import { createLimiter } from '../../src/index.js'
import { manualClock, testStore } from '../../src/testing/index.js'
import { serve } from '../support/net.js'
import { rig } from './rig.js'

const API = { name: 'api', limits: '1/hour' }

function recorded(policy = {}) {
  const driver = { name: 'edge', calls: [], problem: undefined }
  driver.apply = async (blocks) => {
    driver.calls.push(blocks.map((it) => it.range))
    if (driver.problem) throw new Error(driver.problem)
  }
  const made = rig({ ...API, ...policy }, { firewall: { drivers: driver } })
  async function blocksAfter(time = 0) {
    made.clock.advance(time)
    await made.monitor.syncFirewalls()
    return driver.calls.at(-1)
  }
  return { ...made, driver, blocksAfter }
}

describe('a firewall', () => {
  it('gets blocks on addresses and subnets, and is left alone while nothing changes', async () => {
    const { api, blocksAfter, driver } = recorded()
    for (const caller of ['203.0.113.7', '198.51.100.0/24', '2001:db8::1', 'user:ada']) {
      await api('block', { caller, for: '1h' })
    }
    await api('block', { caller: '192.0.2.1', rule: 'api', for: '1h' })
    expect(await blocksAfter()).toEqual(['203.0.113.7/32', '198.51.100.0/24', '2001:db8::/56'])
    const calls = driver.calls.length
    await blocksAfter('4m')
    expect(driver.calls).toHaveLength(calls)
    expect(await blocksAfter('56m')).toEqual([])
  })

  it('never gets a range with a private or exempt address, or a trusted proxy', async () => {
    const { api, blocksAfter } = recorded({ exempt: '203.0.113.50', trustProxy: 'cloudflare' })
    await api('exempt', { caller: '198.51.100.9', for: '1m' })
    for (const caller of ['203.0.113.0/24', '104.16.0.0/24', '198.51.100.0/24', '10.0.0.1']) {
      expect((await api('block', { caller, for: '1h' })).status).toBe(200)
    }
    expect(await blocksAfter()).toEqual([])
    expect(await blocksAfter('1m')).toEqual(['198.51.100.0/24'])
  })

  it("gets another instance's block within ten seconds, and ends it in an outage", async () => {
    const store = testStore({ clock: manualClock() })
    const { driver, clock, blocksAfter } = recorded({ store })
    await blocksAfter()
    await rig({ ...API, store }).api('block', { caller: '203.0.113.7', for: '1m' })
    clock.advance('10s')
    await expect.poll(() => driver.calls.at(-1)).toEqual(['203.0.113.7/32'])
    store.fail()
    expect(await blocksAfter('40s')).toEqual(['203.0.113.7/32'])
    expect(await blocksAfter('10s')).toEqual([])
  })

  it('is tried less and less often while it fails, and Headgate still blocks', async () => {
    const { api, blocksAfter, driver, visit, metric } = recorded()
    await blocksAfter()
    driver.problem = 'no route'
    await api('block', { caller: '203.0.113.7', for: '1h' })
    for (let second = 0; second <= 60; second++) await blocksAfter(second && '1s')
    expect(await metric('firewall_failures_total{firewall="edge"}')).toBe(4)
    expect((await api('overview')).firewalls).toMatchObject([{ problem: 'no route' }])
    expect(await visit('203.0.113.7')).toBe(429)
    driver.problem = undefined
    await blocksAfter('20s')
    expect(await metric('firewall_blocks{firewall="edge"}')).toBe(1)
  })
})

const RULES_PATH = '/client/v4/zones/z1/firewall/access_rules/rules'
const SHAPES = { ip: /^[\d.]+$/, ip_range: /^[\d.]+\/(16|24)$|^[\da-f:]+\/(32|48|64)$/ }

/** Cloudflare's IP access rules, two to a page. */
async function fakeCloudflare(rules = []) {
  const state = { rules, calls: 0, nextId: 0 }
  const base = await serve(async (request, response) => {
    state.calls += 1
    const { pathname, searchParams } = new URL(request.url, base)
    const answer = (status, body) => response.writeHead(status).end(JSON.stringify(body))
    const refuse = (status, message) => answer(status, { success: false, errors: [{ message }] })
    if (request.headers.authorization !== 'Bearer cf-token')
      return refuse(403, 'Authentication error')
    if (request.method === 'DELETE') {
      state.rules = state.rules.filter((it) => pathname !== `${RULES_PATH}/${it.id}`)
      return answer(200, { success: true })
    }
    if (pathname !== RULES_PATH) return refuse(404, 'No route')
    if (request.method === 'GET') {
      const found = state.rules.filter((it) => it.notes.includes(searchParams.get('notes')))
      const result = found.slice(2 * (searchParams.get('page') - 1)).slice(0, 2)
      return answer(200, { result, result_info: { total_pages: Math.ceil(found.length / 2) } })
    }
    const rule = JSON.parse(Buffer.concat(await request.toArray()))
    const { target, value } = rule.configuration
    if (!SHAPES[target]?.test(value) || rule.mode !== 'block') return refuse(400, 'Invalid rule')
    if (values().includes(value))
      return refuse(400, 'firewallaccessrules.api.duplicate_of_existing')
    state.rules.push({ ...rule, id: `r${state.nextId++}` })
    answer(200, { success: true, result: state.rules.at(-1) })
  })
  const values = () => state.rules.map((it) => it.configuration.value)
  const cloudflare = { token: 'cf-token', zone: 'z1', url: `${base}/client/v4` }
  return { state, values, cloudflare }
}

describe('Cloudflare', () => {
  const ruleOf = (id, notes, value) => ({ id, notes, configuration: { value } })

  it('gains and loses rules with the blocks, and keeps those of others', async () => {
    const { values, cloudflare } = await fakeCloudflare([
      ruleOf('own', 'not from headgate', '192.0.2.1'),
      ruleOf('stale', 'headgate', '192.0.2.2'),
    ])
    const { api, monitor, clock, warnings } = rig(API, { firewall: { cloudflare } })
    const callers = [
      '192.0.2.1',
      '203.0.113.7',
      '198.51.100.0/24',
      '2001:db8:7::/48',
      '2001:db8::1',
    ]
    for (const caller of callers) await api('block', { caller, for: '1h' })
    await api('block', { caller: '198.18.0.0/24', for: '1m' })
    await monitor.syncFirewalls()
    expect(values()).toEqual([...callers.slice(0, 4), '198.18.0.0/24'])

    await api('unblock', { caller: '203.0.113.7' })
    clock.advance('1m')
    await monitor.syncFirewalls()
    expect(values()).toEqual(['192.0.2.1', '198.51.100.0/24', '2001:db8:7::/48'])
    expect(warnings.filter((it) => !it.startsWith('operator'))).toEqual([])
  })

  it('keeps its rule through a restart, however it spells the range', async () => {
    const kept = ruleOf('kept', 'headgate', '2001:0db8:0007:0000:0000:0000:0000:0000/48')
    const { state, cloudflare } = await fakeCloudflare([kept])
    const before = rig(API)
    await before.api('block', { caller: '2001:db8:7::/48', for: '1h' })
    await rig({ ...API, store: before.store }, { firewall: { cloudflare } }).monitor.syncFirewalls()
    expect(state).toMatchObject({ rules: [kept], calls: 1 })
  })

  it('is called 500 times in five minutes at most, by all instances together', async () => {
    const { state, cloudflare } = await fakeCloudflare()
    const { api, store } = rig(API)
    for (let i = 0; i < 9; i++) await api('block', { caller: `198.18.0.${i}`, for: '1h' })
    const byOthers = createLimiter({ name: 'headgate cloudflare', limits: '500/5m', store })
    byOthers.take('all', { cost: 495 })
    await rig({ ...API, store }, { firewall: { cloudflare } }).monitor.syncFirewalls()
    expect(state.calls).toBe(5)
  })

  it('says why it was refused, without the token', async () => {
    const { cloudflare } = await fakeCloudflare()
    const firewall = { cloudflare: { ...cloudflare, token: 'wrong' } }
    const { monitor, warnings } = rig(API, { firewall })
    await monitor.syncFirewalls()
    expect(warnings).toEqual(['could not update cloudflare: it answered 403 Authentication error'])
  })
})

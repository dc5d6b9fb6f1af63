import { describe, expect, it, vi } from 'vitest'
import { manualClock, testStore } from '../../src/testing/index.js'
import { PATIENTLY, receiver, rig, settle } from './rig.js'

const ADA = { identity: { user: 'ada@example.com', org: 'acme' } }

function alerted(policy, options = {}) {
  const alerts = []
  return { alerts, ...rig(policy, { alerts: { to: (it) => alerts.push(it), ...options } }) }
}

describe('an alert is raised', () => {
  it('once when a caller keeps hitting its limit, and again after repeatAfter', async () => {
    const policy = { name: 'api', by: 'user', limits: '0/min' }
    const { alerts, flood, clock } = alerted(policy, { refusals: 10 })
    await flood(9, '203.0.113.7', ADA)
    expect(alerts).toEqual([])
    await flood(100, '203.0.113.7', ADA)
    expect(alerts).toMatchObject([{ kind: 'caller', status: 'firing', rule: 'api' }])
    expect(alerts[0].message).toMatch(/^"api" refused user:#\w{10} 10 times within 5 min$/)
    expect(JSON.stringify(alerts)).not.toContain('ada@')
    clock.advance('15m')
    await flood(10, '203.0.113.7', ADA)
    expect(alerts).toHaveLength(2)
  })

  it('not for refusals that are spread thin, or only shadowed', async () => {
    const rules = [
      { name: 'api', match: '/', limits: '0/min' },
      { name: 'trial', match: '/trial', limits: '0/min', shadow: true },
    ]
    const { alerts, flood, clock } = alerted({ rules }, { refusals: 10, within: '10s' })
    await flood(50, '203.0.113.7', { target: '/trial' })
    for (let i = 0; i < 4; i++) {
      await flood(6, '203.0.113.7')
      clock.advance('10s')
    }
    expect(alerts).toEqual([])
  })

  it('once a period for a quota, though a shorter limit binds', async () => {
    const limits = ['1/s', { name: 'daily', limit: 20, calendar: 'day', per: 'org' }]
    const { alerts, flood, clock } = alerted({ name: 'api', by: 'user', limits })
    const spend = async (count) => {
      for (let i = 0; i < count; i++) {
        await flood(1, '203.0.113.7', ADA)
        clock.advance('16m')
      }
    }
    await spend(17)
    expect(alerts).toEqual([])
    await spend(3)
    expect(alerts).toMatchObject([{ kind: 'quota', rule: 'api', limit: 'daily' }])
    expect(alerts[0].message).toMatch(/^org:#\w{10} has used 18 of 20/)
  })

  it('for a subnet spike, which blocks nothing unless subnets is set', async () => {
    const { alerts, flood, visit } = alerted({ name: 'api', limits: '1/min' })
    for (let host = 1; host <= 5; host++) await flood(41, `203.0.113.${host}`)
    expect(alerts).toMatchObject([{ kind: 'subnet', caller: '203.0.113.0/24' }])
    expect(await visit('203.0.113.99')).toBe(200)
  })

  it('for an outage and its end; flapping is quiet, but a lasting outage is not', async () => {
    const store = testStore({ clock: manualClock() })
    const { alerts, clock } = alerted({ name: 'api', limits: '1/min', store })
    for (let flap = 0; flap < 10; flap++) {
      store.fail()
      store.recover()
    }
    store.fail()
    await settle()
    expect(alerts.map((it) => it.status)).toEqual(['firing', 'resolved'])
    clock.advance('1m')
    await settle()
    expect(alerts.map((it) => it.status)).toEqual(['firing', 'resolved', 'firing'])
  })

  it('20 times a minute at most, in a wide attack', async () => {
    const { alerts, visit } = alerted({ name: 'api', limits: '0/min' }, { refusals: 1 })
    for (let i = 0; i < 200; i++) await visit(`198.18.${i}.1`)
    await settle()
    expect(alerts).toHaveLength(20)
  })

  it('by only one of the instances that share a store', async () => {
    const policy = { name: 'api', limits: '0/min', store: testStore({ clock: manualClock() }) }
    const fleet = [alerted(policy, { refusals: 3 }), alerted(policy, { refusals: 3 })]
    for (const { flood } of fleet) await flood(3, '203.0.113.7')
    expect(fleet.map((it) => it.alerts.length)).toEqual([1, 0])
  })
})

describe('delivery', () => {
  async function raised(to, options = {}) {
    const alerts = { to, refusals: 1, ...options }
    const made = rig({ name: 'api', limits: '0/min' }, { alerts })
    expect(await made.visit('203.0.113.7')).toBe(429)
    const result = (name) => made.metric(`alerts_total{result="${name}"}`)
    /** Lets the clock run until one alert has that result. */
    const until = (name) =>
      vi.waitUntil(async () => {
        made.clock.advance('1s')
        return (await result(name)) > 0
      }, PATIENTLY)
    return { ...made, until }
  }

  it('speaks to a webhook, Slack and Alertmanager in their own forms', async () => {
    const { url, received } = await receiver()
    await raised([
      { webhook: `${url}/hook`, headers: { 'x-key': 'k' } },
      { slack: `${url}/slack` },
      { alertmanager: url.replace('//', '//me:p%40ss@') },
    ])
    await vi.waitUntil(() => received.length === 3, PATIENTLY)
    const at = (path) => received.find((it) => it.url === path)
    const message = '"api" refused ip:203.0.113.7 1 times within 5 min'
    expect(at('/hook')).toMatchObject({
      headers: { 'x-key': 'k', 'content-type': 'application/json' },
      body: { kind: 'caller', message, caller: 'ip:203.0.113.7', at: '2027-01-01T00:00:00.000Z' },
    })
    expect(at('/slack').body.text).toBe(`Headgate: ${message}`)
    expect(at('/api/v2/alerts').headers.authorization).toBe(`Basic ${btoa('me:p@ss')}`)
    expect(at('/api/v2/alerts').body).toMatchObject([
      {
        labels: { alertname: 'HeadgateCallerRefused', rule: 'api', caller: 'ip:203.0.113.7' },
        annotations: { summary: message },
        startsAt: '2027-01-01T00:00:00.000Z',
        endsAt: '2027-01-01T00:16:00.000Z',
      },
    ])
  })

  it('retries a 429 no sooner than it asks', async () => {
    const { url, received } = await receiver([429], { 'retry-after': '30' })
    const { until, clock } = await raised({ slack: url })
    const start = clock.now()
    await until('sent')
    expect(received).toHaveLength(2)
    expect(clock.now() - start).toBeGreaterThanOrEqual(30_000)
  })

  it.each([
    [[500, 502, 503], 3],
    [[404], 1],
  ])('gives up on %j after %i attempts, without printing the URL', async (statuses, attempts) => {
    const { url, received } = await receiver([...statuses])
    const { until, warnings } = await raised({ webhook: `${url}/SECRET` })
    await until('failed')
    expect(received).toHaveLength(attempts)
    expect(warnings).toEqual([`an alert did not reach its webhook: it answered ${statuses.at(-1)}`])
  })

  it('times out on a server or a callback that never answers', async () => {
    const { url } = await receiver(['silence', 'silence', 'silence'])
    for (const to of [{ webhook: url }, () => new Promise(() => {})]) {
      const { until, warnings } = await raised(to, { timeout: 20 })
      await until('failed')
      expect(warnings).toEqual([expect.stringContaining('timeout')])
    }
  })

  it('keeps 100 alerts at most for a destination that is stuck', async () => {
    const { visit, clock, metric, monitor } = await raised(() => Promise.reject(new Error('no')))
    await settle()
    for (let minute = 0; minute < 7; minute++) {
      clock.advance('1m')
      for (let i = 0; i < 20; i++) await visit(`198.18.${minute}.${i}`)
    }
    await monitor.close()
    expect(await metric('alerts_total{result="dropped"}')).toBeGreaterThanOrEqual(35)
  })
})

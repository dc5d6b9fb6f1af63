import { expect, it } from 'vitest'
import { from, type Start } from '../rig.js'

const proxied = { name: 'api', limits: '2/min', trustProxy: 'loopback' }

const ONE_CLIENT = {
  'changing ports': ['203.0.113.7:50001', '203.0.113.7:50002', '203.0.113.7:50003'],
  'forged entries on the left': [1, 2, 3].map((n) => `198.51.100.${n}, 203.0.113.7`),
  'IPv6 spellings': ['2001:db8:1:2::1', '2001:DB8:1:2:0:0:0:2', '[2001:db8:1:2::3]:443'],
  'IPv4 inside IPv6': ['203.0.113.7', '64:ff9b::cb00:7107', '2002:cb00:7107::1'],
  'repeated lines': [1, 2, 3].map((n) => [`198.51.100.${n}`, '203.0.113.7']),
}

export function addressCases(start: Start) {
  it.each(Object.entries(ONE_CLIENT))('counts %s as one client', async (_, spellings) => {
    const app = await start(proxied)
    const another = from('192.0.2.1')
    expect(await app.statuses(...spellings.map(from), another)).toEqual([200, 200, 429, 200])
  })

  it('tells mapped IPv4 addresses apart', async () => {
    const app = await start({ ...proxied, limits: '1/min' })
    const spellings = ['::ffff:203.0.113.7', '::ffff:198.51.100.9', '203.0.113.7']
    expect(await app.statuses(...spellings.map(from))).toEqual([200, 200, 429])
  })

  it("counts by the socket's address", async () => {
    const app = await start({ name: 'api', limits: '1/min' })
    expect(await app.statuses('/', '/')).toEqual([200, 429])
    expect((await app.get('/', {}, { localAddress: '127.0.0.2' })).status).toBe(200)
    expect(app.warnings).toEqual([])
  })

  it('ignores the headers of an untrusted peer, and warns once', async () => {
    const app = await start({ name: 'api', limits: '2/min' })
    const forged = [from('192.0.2.1'), { 'cf-connecting-ip': '192.0.2.2' }, from('192.0.2.3')]
    expect(await app.statuses(...forged)).toEqual([200, 200, 429])
    expect(app.warnings).toEqual([expect.stringContaining('trustProxy')])
  })

  it('gives junk neither an error nor a fresh bucket', async () => {
    const app = await start(proxied)
    const junk = ['', 'unknown', ',,', '999.1.1.1', 'a'.repeat(8192)]
    expect(await app.statuses(...junk.map(from))).toEqual([200, 200, 429, 429, 429])
  })

  it('spares exempt addresses and refuses denied ones', async () => {
    const app = await start({ ...proxied, exempt: '192.0.2.0/24', deny: '192.0.2.66' })
    const exempt = from('192.0.2.1')
    const seen = await app.statuses(exempt, exempt, exempt, from('192.0.2.66'))
    expect(seen).toEqual([200, 200, 200, 403])
    expect(app.calls).toHaveLength(3)
  })

  it('bans a client that keeps trying, but never a proxy or the bucket for junk', async () => {
    const app = await start({ ...proxied, limits: '1/min', ban: { after: 2, for: '1h' } })
    const callers = [from('192.0.2.1'), from('junk'), from('127.0.0.9')]
    for (const caller of callers) await app.statuses(caller, caller, caller, caller)
    app.clock.advance('2m')
    expect(await app.statuses(...callers)).toEqual([429, 200, 200])
    expect((await app.get('/', callers[0])).headers['retry-after']).toBe('3480')
  })
}

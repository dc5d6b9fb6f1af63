import fs from 'node:fs'
import net from 'node:net'
import path from 'node:path'
import { describe, expect, it } from 'vitest'
import { program } from '../../scripts/program-list.js'
import { folderWith, launch, startGateway } from '../support/gateway.js'
import { freePort, send, serve, waitForPort } from '../support/net.js'
import { runNginx } from '../support/nginx-config.js'

const LIMIT = 3

const BALANCERS = {
  nginx: {
    file: 'nginx.conf',
    listeners: /listen 80;\s+listen \[::\]:80;/,
    listen: (port, relayed) =>
      `listen 127.0.0.1:${port}; listen 127.0.0.1:${relayed} proxy_protocol;
       set_real_ip_from 127.0.0.1; real_ip_header proxy_protocol;`,
    run: runNginx,
  },
  HAProxy: {
    file: 'haproxy.cfg',
    listeners: /bind :80\s+bind :::80 v6only/,
    listen: (port, relayed) => `bind 127.0.0.1:${port}\n  bind 127.0.0.1:${relayed} accept-proxy`,
    async run(config, port) {
      const file = path.join(folderWith({ 'haproxy.cfg': config }), 'haproxy.cfg')
      const haproxy = launch(program('haproxy'), ['-db', '-n', '500', '-f', file])
      await waitForPort(port).catch(() => Promise.reject(new Error(haproxy.output())))
      return haproxy
    },
  },
}

/** Runs a shipped configuration, changed only in its addresses. */
async function startBalancer(balancer, gateways, edit = (config) => config) {
  const [port, relayed] = [await freePort(), await freePort()]
  const shipped = fs.readFileSync(`deploy/sticky/${balancer.file}`, 'utf8')
  const serversLike = (first) =>
    gateways.map(({ url }, index) => {
      const numbered = first.replace(/(gateway|id )1/g, `$1${index + 1}`)
      return numbered.replace('10.0.0.1:8080', new URL(url).host)
    })
  const config = shipped
    .replace(balancer.listeners, balancer.listen(port, relayed))
    .replace(/(.*10\.0\.0\.1:.*\n)(?:.*10\.0\.0\..*\n)+/, (_, first) => serversLike(first).join(''))
  await balancer.run(edit(config), port)
  await waitForPort(relayed)
  return {
    from: (localAddress, headers = {}) =>
      send(`http://127.0.0.1:${port}`, '/', { localAddress, headers }),
    /** Loopback has one IPv6 address, so others are claimed in the PROXY protocol. */
    async fromIpv6(address) {
      const socket = net.connect(relayed, '127.0.0.1')
      socket.write(`PROXY TCP6 ${address} ::1 40000 80\r\nGET / HTTP/1.0\r\nHost: api\r\n\r\n`)
      return {
        status: Number(
          Buffer.concat(await socket.toArray())
            .toString()
            .split(' ')[1],
        ),
      }
    },
  }
}

async function startFleet(count) {
  const upstream = await serve((_, response) => response.end('ok'))
  const policy = `
    upstream: ${upstream}
    store: memory
    trustProxy: 127.0.0.1
    identity: { headers: { user: authorization } }
    rules: [{ name: api, by: user, limits: ${LIMIT}/hour }]`
  return Promise.all(Array.from({ length: count }, () => startGateway(policy)))
}

/** Sends `count` requests, a few at a time, and counts those that pass. */
async function passing(count, request) {
  const statuses = []
  for (let start = 0; start < count; start += 20) {
    const batch = Array.from({ length: Math.min(20, count - start) }, (_, i) => request(start + i))
    statuses.push(...(await Promise.all(batch)).map((it) => it.status))
  }
  expect(statuses.filter((status) => status !== 200 && status !== 429)).toEqual([])
  return statuses.filter((status) => status === 200).length
}

const addressOf = (client) => `127.${1 + (client % 7)}.${client >> 7}.${1 + (client & 127)}`

describe.each(Object.entries(BALANCERS))('%s', (name, balancer) => {
  it('holds the limit exactly on three gateways, and moves a quarter to a fourth', async () => {
    const clients = Number(process.env.STICKY_CLIENTS ?? 200)
    const fleet = await startFleet(4)
    const three = await startBalancer(balancer, fleet.slice(0, 3))
    const round = (front) =>
      passing(clients, (client) => {
        return front.from(addressOf(client), { 'X-Forwarded-For': `198.51.100.${rounds.length}` })
      })
    const rounds = []
    for (let i = 0; i < LIMIT + 2; i++) rounds.push(await round(three))
    expect(rounds).toEqual([clients, clients, clients, 0, 0])

    // One address, by many spellings and neighbours.
    const inOnePrefix = (i) => `2001:db8:0:${(0x1200 + i * 5).toString(16)}::${i + 1}`
    expect(await passing(40, (i) => three.fromIpv6(inOnePrefix(i)))).toBe(LIMIT)
    expect(await passing(40, (i) => three.fromIpv6(`2002:c000:20a:${i}00::1`))).toBe(LIMIT)

    const fresh = (await round(await startBalancer(balancer, fleet))) / clients
    if (process.env.STICKY_CLIENTS) console.log(`${name}: ${fresh} got a fresh allowance`)
    // Plain modulo hashing would move three quarters.
    expect(fresh).toBeGreaterThan(0.08)
    expect(fresh).toBeLessThan(0.45)

    await fleet[0].stop()
    expect(await passing(30, (client) => three.from(`127.9.0.${client + 1}`))).toBe(30)
  })

  it('follows a signed-in caller across addresses when that line is enabled', async () => {
    const enabled = (config) => config.replace(/(enable the next line\.\n\s*)# /, '$1')
    const front = await startBalancer(balancer, await startFleet(3), enabled)
    const alice = { authorization: 'alice' }
    expect(await passing(40, (client) => front.from(addressOf(client), alice))).toBe(LIMIT)
    expect(await passing(20, () => front.from('127.8.8.8'))).toBe(LIMIT)
  })
})

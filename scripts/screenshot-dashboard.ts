// Makes docs/images/dashboard.png: five minutes of made-up requests through a real policy and
// monitor. Give a folder to get the phone and dark versions there as well.
import path from 'node:path'
import { memoryStore } from 'headgate'
import { type Identity, Policy } from 'headgate/http'
import { createMonitor } from 'headgate/monitor'
import { manualClock } from 'headgate/testing'
import { type BrowserContextOptions, chromium } from 'playwright-core'
import { program } from './program-list.js'

const clock = manualClock(Date.UTC(2027, 0, 4, 9, 30))
const policy = new Policy<Identity | undefined>({
  store: memoryStore({ clock }),
  identify: (identity: Identity | undefined): Identity | undefined => identity,
  rules: [
    { name: 'api', match: '/api/*', by: 'user', limits: ['5/s', '5000/day'] },
    { name: 'search', match: '/api/search', by: 'user', limits: '40/min', shadow: true },
    { name: 'sign-in', match: '/sign-in', limits: '10/min' },
  ],
})
const logger = { warn: (): void => {} }
const monitor = createMonitor({ clock, logger, subnets: { refusals: 600 } }).watch(policy)

let seed = 1
function below(bound: number): number {
  seed = (seed * 48_271) % 2_147_483_647
  return Math.floor((seed / 2_147_483_647) * bound)
}

function send(count: number, target: string, from: () => [peer: string, user?: string]): void {
  for (let left = count + below(count / 3); left > 0; left--) {
    const [peer, user] = from()
    const native = user === undefined ? undefined : { user }
    policy.check({ method: 'GET', target, peer, header: () => undefined, native, carrier: {} })
  }
}

for (let second = 0; second < 300; second++) {
  const wave = 1 + Math.sin(second / 25) / 5
  const anyone = (): [string, string] => [`198.18.${below(200)}.9`, `user${below(2000)}`]
  send(60 * wave, '/api/items', anyone)
  send(14 * wave, '/api/search', anyone)
  send(6, '/sign-in', anyone)
  if (second > 70) send(3, '/api/search', () => ['192.0.2.41', 'crawler'])
  if (second > 110 && second < 170) send(45, '/api/items', () => ['198.51.100.23', 'script'])
  if (second > 190 && second < 255) send(22, '/sign-in', () => [`203.0.113.${10 + below(5)}`])
  clock.advance('1s')
  await Promise.resolve()
}

const link = await monitor.listen({ port: 0 })
const browser = await chromium.launch({
  executablePath: program('chromium'),
  args: ['--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1'],
})

async function shoot(file: string, options: BrowserContextOptions): Promise<void> {
  const page = await browser.newPage({ timezoneId: 'UTC', ...options })
  await page.goto(link)
  await page
    .getByRole('button', { name: /^Look up user/ })
    .first()
    .click()
  await page.locator('#limits td').first().waitFor()
  await page.mouse.move(0, 0)
  const hideHost = '#instance { visibility: hidden }'
  await page.screenshot({ path: file, fullPage: true, style: hideHost })
}

const [folder] = process.argv.slice(2)
const desktop = { viewport: { width: 1280, height: 800 }, bypassCSP: true }
await shoot('docs/images/dashboard.png', { ...desktop, deviceScaleFactor: 1.5 })
if (folder !== undefined) {
  await shoot(path.join(folder, 'dark.png'), { ...desktop, colorScheme: 'dark' })
  await shoot(path.join(folder, 'phone.png'), { viewport: { width: 360, height: 740 } })
}
await browser.close()
await monitor.close()

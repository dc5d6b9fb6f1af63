import { expect, it } from 'vitest'
import { manualClock, testStore } from '../../src/testing/index.js'
import { openPage } from '../support/browser.js'
import { serve } from '../support/net.js'
import { PATIENTLY, rig, TOKEN } from './rig.js'

const MARKUP = '<img src=x onerror="document.title=1">'
const RULES = [
  { name: 'api', by: 'user', plans: { [MARKUP]: '3/hour' } },
  { name: 'trial', limits: '1/hour', shadow: true },
]
const ADA = { identity: { user: MARKUP } }

async function opened(base, query) {
  const made = rig({ rules: RULES, store: testStore({ clock: manualClock() }) })
  await made.flood(5, '2001:db8:aaaa:bb00::1', ADA)
  made.clock.advance('1s')
  const url = await serve(made.monitor.handler(base))
  const page = await openPage()
  const problems = []
  page.on('pageerror', (error) => problems.push(error.message))
  page.on('console', (it) => /Content Security/.test(it.text()) && problems.push(it.text()))
  page.on('request', (it) => it.url().startsWith(url) || problems.push(it.url()))
  await page.goto(url + base + query)
  const shows = (selector, text) =>
    expect.poll(() => page.locator(selector).innerText(), PATIENTLY).toMatch(text)
  return { ...made, page, problems, shows }
}

/** How many pixels of the first chart have exactly this colour. */
function pixelsOf(page, colour) {
  return page
    .locator('canvas')
    .first()
    .evaluate((canvas, wanted) => {
      const { data } = canvas.getContext('2d').getImageData(0, 0, canvas.width, canvas.height)
      const isWanted = (at) => wanted.every((value, i) => Math.abs(data[at + i] - value) < 6)
      return data.filter((_, at) => at % 4 === 0 && isWanted(at)).length
    }, colour)
}

it('shows live traffic and store health, and blocks an offender from the list', async () => {
  const { page, problems, shows, flood, clock, store } = await opened('', `/?token=${TOKEN}`)
  await shows(
    '#charts',
    /api\s+3 allowed\s+2 refused\s+trial\s*shadow\s+1 allowed\s+4 would refuse/,
  )
  expect(page.url()).not.toContain(TOKEN)
  await expect.poll(() => pixelsOf(page, [0xc8, 0x32, 0x2b]), PATIENTLY).toBeGreaterThan(100)

  await page.getByRole('button', { name: /^Block user:#/ }).click()
  await shows('#marks', /user:#\w{10}\s+blocked\s+60 min/)
  await shows('#limits', MARKUP)
  expect(await page.locator('img').count()).toBe(0)
  await page.getByRole('button', { name: /^Lift/ }).click()
  await shows('#marks', 'Nobody is blocked')
  expect(await store.listMarks()).toEqual([])

  await flood(10, '203.0.113.7', ADA)
  clock.advance('1s')
  store.fail()
  await page.reload()
  await shows('#refused', '12')
  await shows('#store', 'Down')
  expect(problems).toEqual([])
})

it('works mounted, by keyboard alone, on a phone, in the dark', async () => {
  const { page, problems, shows, store } = await opened('/ops/headgate', '')
  await page.setViewportSize({ width: 320, height: 640 })
  await page.emulateMedia({ colorScheme: 'dark' })
  const { keyboard } = page
  const focused = () =>
    page.evaluate(() => document.activeElement.ariaLabel ?? document.activeElement.id)
  async function enter(text) {
    await keyboard.press('ControlOrMeta+A')
    await keyboard.insertText(text)
    await keyboard.press('Enter')
  }
  await enter('wrong')
  await shows('#sign-in-problem', 'not the right one')
  expect(await page.locator('#main').isVisible()).toBe(false)
  await enter(TOKEN)
  await shows('#subnets', '2001:db8:aaaa::/48')

  await page.getByRole('button', { name: /^Look up user/ }).focus()
  const before = await page.locator('#offenders tbody').elementHandle()
  await before.waitForElementState('hidden')
  expect(await focused()).toMatch(/^Look up user/)
  for (let tabs = 0; tabs < 10 && (await focused()) !== 'caller'; tabs++)
    await keyboard.press('Tab')
  await enter('ip:<img/src=x>')
  await shows('#outcome', '<img/src=x>')
  await enter('203.0.113.7')
  await shows('#outcome', 'ip:203.0.113.7 is not blocked.')
  for (const key of ['Tab', 'Tab', 'Tab', 'Tab', 'Enter']) await keyboard.press(key)
  await shows('#outcome', 'ip:203.0.113.7 is blocked for 60 min.')
  expect(await store.listMarks()).toHaveLength(1)

  expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBe(320)
  expect(await page.evaluate(() => getComputedStyle(document.body).backgroundColor)).toBe(
    'rgb(14, 19, 24)',
  )
  await expect.poll(() => pixelsOf(page, [0xff, 0x7b, 0x72]), PATIENTLY).toBeGreaterThan(50)
  expect(problems).toEqual([])
})

import { expect, it } from 'vitest'
import { openPage } from '../support/browser.js'
import { launch } from '../support/gateway.js'

it('shows the challenge after five failures, and solving it lets the right password in', async () => {
  const args = ['--import', 'tsx', 'examples/login/server.ts']
  const server = launch(process.execPath, args, { env: { PORT: '0' } })
  const [page, [url]] = await Promise.all([openPage(), server.waitFor(/http:\S+/)])
  const errors: Error[] = []
  page.on('pageerror', (error) => errors.push(error))
  await page.goto(url)
  const widget = page.locator('altcha-widget')

  async function signIn(password) {
    await page.getByLabel('Password').fill(password)
    await page.getByRole('button', { name: 'Sign in' }).click()
    return page.locator('#status:not(:empty)').textContent()
  }

  for (let i = 0; i < 4; i++) expect(await signIn('wrong')).toBe('Wrong email or password.')
  expect(await widget.count()).toBe(0)
  expect(await signIn('wrong')).toBe('Wrong email or password. Tick the box to try again.')

  await widget.getByText("I'm not a robot").click()
  await widget.locator('[data-state=verified]').waitFor({ timeout: 50_000 })
  expect(await signIn('correct horse')).toBe('Signed in as demo@example.com.')
  expect(errors).toEqual([])
})

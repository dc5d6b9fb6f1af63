import { chromium } from 'playwright-core'
import { onTestFinished } from 'vitest'
import { program } from '../../scripts/program-list.js'

/** A page in real Chromium, which closes when the current test ends. It can reach only loopback. */
export async function openPage() {
  const browser = await chromium.launch({
    executablePath: program('chromium'),
    args: ['--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost'],
  })
  onTestFinished(() => browser.close())
  return browser.newPage()
}

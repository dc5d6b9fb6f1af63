import type { Overview } from '../src/monitor/admin/views.js'
import { call, hasToken, keepToken, takeTokenFromLink, Unauthorized } from './api.js'
import { drawMarks, setUpLookUp } from './callers.js'
import { byId, setText } from './dom.js'
import { drawOverview } from './overview.js'

const REFRESH_MS = 1000
/** Listing marks reads the shared store, so it is done less often. */
const REFRESHES_BETWEEN_LISTS = 5

function show(part: 'main' | 'sign-in'): void {
  byId('main').hidden = part !== 'main'
  byId('sign-in').hidden = part !== 'sign-in'
}

function askForToken(): void {
  show('sign-in')
  setText('connection', '')
  setText('sign-in-problem', hasToken() ? 'That token is not the right one.' : '')
  byId('token').focus()
}

async function refresh(turn: number): Promise<void> {
  const overview = await call<Overview>('overview')
  show('main')
  drawOverview(overview)
  setText('connection', 'Live', 'key allowed')
  if (turn % REFRESHES_BETWEEN_LISTS !== 0) return
  await drawMarks().catch((error: Error) => setText('marks-total', error.message))
}

/** Refreshes until the token is refused. */
async function follow(): Promise<void> {
  for (let turn = 0; ; turn++) {
    try {
      if (turn === 0 || !document.hidden) await refresh(turn)
    } catch (error) {
      if (error instanceof Unauthorized) return askForToken()
      setText('connection', 'No answer, retrying', 'key refused')
    }
    await new Promise((resolve) => setTimeout(resolve, REFRESH_MS))
  }
}

byId('sign-in').addEventListener('submit', (event) => {
  event.preventDefault()
  keepToken(byId<HTMLInputElement>('token').value)
  byId('sign-in').hidden = true
  follow()
})
setUpLookUp()
takeTokenFromLink()
follow()

const TOKEN_KEY = `headgate token ${location.pathname.replace(/\/$/, '')}`
const TIMEOUT_MS = 10_000

export class Unauthorized extends Error {}

export function hasToken(): boolean {
  return sessionStorage.getItem(TOKEN_KEY) !== null
}

export function keepToken(token: string): void {
  sessionStorage.setItem(TOKEN_KEY, token.trim())
}

/** Moves the token out of the address bar, where history and screenshots would keep it. */
export function takeTokenFromLink(): void {
  const token = new URLSearchParams(location.search).get('token')
  if (token === null) return
  keepToken(token)
  history.replaceState(null, '', location.pathname)
}

/** Calls the admin API, wherever it is mounted. With a body, the call is a POST. */
export async function call<Answer>(name: string, body?: object): Promise<Answer> {
  const token = sessionStorage.getItem(TOKEN_KEY) ?? ''
  if (!/^[!-~]+$/.test(token)) throw new Unauthorized()
  const response = await fetch(`${location.pathname.replace(/\/$/, '')}/api/${name}`, {
    method: body === undefined ? 'GET' : 'POST',
    headers: { authorization: `Bearer ${token}`, 'content-type': 'application/json' },
    body: JSON.stringify(body),
    signal: AbortSignal.timeout(TIMEOUT_MS),
  })
  if (response.status === 401) throw new Unauthorized()
  const answer = await response.json()
  if (!response.ok) throw new Error(answer.error)
  return answer
}

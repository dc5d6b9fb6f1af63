import { ConfigError, type OptionPath } from '../support/options.js'

/** Checks a URL that the guard will call. It is not quoted, since it may hold a token. */
export function endpoint(value: unknown, path: OptionPath): string {
  const url = typeof value === 'string' ? value.trim() : ''
  if (/^https?:\/\/[^/@]+(?:[/?]|$)/i.test(url) && URL.canParse(url)) return url
  throw new ConfigError(path, 'expected an http or https URL without a user name')
}

/** Sends a form, or any other object as JSON. Redirects would pass the body on, so none is followed. */
export function post(url: string, data: object, timeoutMs: number): Promise<Response> {
  const content =
    data instanceof URLSearchParams
      ? { body: data }
      : { body: JSON.stringify(data), headers: { 'content-type': 'application/json' } }
  const signal = AbortSignal.timeout(timeoutMs)
  return fetch(url, { method: 'POST', redirect: 'manual', signal, ...content })
}

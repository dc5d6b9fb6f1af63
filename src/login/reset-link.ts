import { SECOND } from '../support/duration.js'
import type { Logger } from '../support/logger.js'
import { endpoint, post } from './endpoint.js'
import type { DefenceOptions, ResetLinkRequest } from './types.js'

const TIMEOUT_MS = 10 * SECOND

type Hook = (request: ResetLinkRequest) => unknown

function webhook(url: string): Hook {
  return async (request) => {
    const response = await post(url, request, TIMEOUT_MS)
    await response.body?.cancel()
    if (!response.ok) throw new Error(`status ${response.status}`)
  }
}

/** Returns a function that starts the hook. Waiting for it would reveal which accounts exist. */
export function resetLinkSender(
  given: DefenceOptions['sendResetLink'],
  logger: Logger,
): ((account: string, label: string) => void) | undefined {
  if (given === undefined) return undefined
  const hook = typeof given === 'function' ? given : webhook(endpoint(given, ['sendResetLink']))
  return (account, label) => {
    // The error is left out, because a mailer's usually quotes the address.
    new Promise((resolve) => resolve(hook({ account }))).catch(() => {
      logger.warn(`sendResetLink failed for account ${label}`)
    })
  }
}

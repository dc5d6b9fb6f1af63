import { solveChallenge } from 'altcha-lib'
import { deriveKey } from 'altcha-lib/algorithms/pbkdf2'
import { memoryStore } from '../../src/index.js'
import { createLoginGuard } from '../../src/login/index.js'
import { manualClock } from '../../src/testing/index.js'

export const IP = '203.0.113.7'
export const OWNER_IP = '198.51.100.9'
export const ACCOUNT = 'user@example.com'

/** Accepts any proof that begins with `good`. */
export const captcha = { verify: (proof) => proof.startsWith('good') }

export const nthAddress = (n) => `10.0.${n >> 8}.${n & 255}`

export function rig(options = {}, makeStore = (clock) => memoryStore({ clock })) {
  const clock = manualClock()
  const store = makeStore(clock)
  const warnings: string[] = []
  const logger = { warn: (message) => warnings.push(message) }
  const guard = createLoginGuard({ store, logger, ...options })
  const attempt = (input = {}) => guard.attempt({ ip: IP, account: ACCOUNT, ...input })

  /** Makes wrong guesses one after another, and resolves to their outcomes. */
  async function guess(times, inputOf = (_n) => ({})) {
    const outcomes: string[] = []
    for (let n = 0; n < times; n++) {
      const made = await attempt(inputOf(n))
      await made.failed()
      outcomes.push(made.outcome)
    }
    return outcomes
  }

  return { clock, store, warnings, guard, attempt, guess }
}

export function tally(outcomes) {
  const counts = {}
  for (const outcome of outcomes) counts[outcome] = (counts[outcome] ?? 0) + 1
  return counts
}

/** What ALTCHA's widget would send. */
export async function solve({ puzzle }, counterStart = 0) {
  const solution = await solveChallenge({ challenge: puzzle, deriveKey, counterStart })
  return btoa(JSON.stringify({ challenge: puzzle, solution }))
}

import { randomBytes } from 'node:crypto'
import type { Logger } from '../../support/logger.js'
import { ConfigError } from '../../support/options.js'

const SHORTEST_STRONG_TOKEN = 16

export interface AdminToken {
  readonly value: string
  /** A token that the operator chose is never printed. */
  readonly isGenerated: boolean
}

export function adminToken(option: string | undefined, logger: Logger): AdminToken {
  const given = option ?? (process.env.HEADGATE_ADMIN_TOKEN?.trim() || undefined)
  if (given === undefined)
    return { value: randomBytes(24).toString('base64url'), isGenerated: true }
  const value = typeof given === 'string' ? given.trim() : ''
  if (!/^[!-~]+$/.test(value)) {
    throw new ConfigError(['token'], 'expected an admin token of ASCII characters, without spaces')
  }
  if (value.length < SHORTEST_STRONG_TOKEN) {
    logger.warn(`an admin token of under ${SHORTEST_STRONG_TOKEN} characters is easy to guess`)
  }
  return { value, isGenerated: false }
}

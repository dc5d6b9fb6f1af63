import { createPublicKey, createSecretKey, type KeyObject } from 'node:crypto'
import { createLocalJWKSet, createRemoteJWKSet, type JWTVerifyGetKey } from 'jose'
import { ConfigError } from '../../support/options.js'
import type { JwtSettings } from './settings.js'

const FETCH_TIMEOUT_MS = 3000
const PAUSE_AFTER_FAILURE_MS = 10_000
const SHORTEST_RSA_BITS = 2048
/** These are about the token, and say nothing against the server. */
const TOKEN_FAULTS = [
  'ERR_JWKS_NO_MATCHING_KEY',
  'ERR_JWKS_MULTIPLE_MATCHING_KEYS',
  'ERR_JOSE_NOT_SUPPORTED',
]

export function readPublicKey(pem: string): KeyObject {
  const path = ['identity', 'jwt', 'publicKey']
  let key: KeyObject
  try {
    // An environment variable often holds a key on one line.
    key = createPublicKey(pem.replaceAll('\\n', '\n'))
  } catch {
    throw new ConfigError(path, 'expected a public key or a certificate in PEM form')
  }
  if ((key.asymmetricKeyDetails?.modulusLength ?? Infinity) < SHORTEST_RSA_BITS) {
    throw new ConfigError(path, `expected an RSA key of at least ${SHORTEST_RSA_BITS} bits`)
  }
  return key
}

/** While the server is down it is left alone, and the keys that it last gave still verify. */
function remoteKeys(url: string, warn: (message: string) => void): JWTVerifyGetKey {
  const remote = createRemoteJWKSet(new URL(url), { timeoutDuration: FETCH_TIMEOUT_MS })
  let lastKnown = createLocalJWKSet({ keys: [] })
  let pausedUntil = 0
  return async (header, token) => {
    if (Date.now() < pausedUntil) return lastKnown(header, token)
    try {
      return await remote(header, token)
    } catch (error) {
      const { code = '', message } = error as NodeJS.ErrnoException
      if (TOKEN_FAULTS.includes(code)) throw error
      warn(`could not fetch identity.jwt.jwks: ${message}`)
      pausedUntil = Date.now() + PAUSE_AFTER_FAILURE_MS
      lastKnown = createLocalJWKSet(remote.jwks() ?? { keys: [] })
      return lastKnown(header, token)
    }
  }
}

/** `publicKey` is in PEM form. A key verifies only the algorithms of its own type. */
export function keysFor(
  { secret, publicKey, jwks }: JwtSettings,
  warn: (message: string) => void,
): JWTVerifyGetKey {
  if (jwks !== undefined) return remoteKeys(jwks, warn)
  const key = secret ? createSecretKey(secret, 'utf8') : readPublicKey(publicKey as string)
  return () => key
}

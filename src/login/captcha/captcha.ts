import { Limiter } from '../../limiter/limiter.js'
import type { Store } from '../../stores/store.js'
import { HOUR, MINUTE } from '../../support/duration.js'
import type { Logger } from '../../support/logger.js'
import type { MaybePromise } from '../../support/maybe-promise.js'
import { callback, invalid, isRecord, oneOf, text } from '../../support/options.js'
import { altchaVerifier } from './altcha.js'
import { HOSTED, hostedVerifier } from './hosted.js'
import type {
  AltchaOptions,
  CaptchaOptions,
  Challenge,
  HostedCaptchaOptions,
  HostedProvider,
  Verifier,
} from './types.js'

const LONGEST_PROOF = 16_384

function verifierOf(options: CaptchaOptions, store: Store): Verifier {
  if (!isRecord(options as unknown)) throw invalid([], 'a provider with its settings', options)
  if ('verify' in options) {
    if (callback(options.verify, ['verify']) !== undefined) return options
    throw invalid(['verify'], 'a function', undefined)
  }
  const hosted = Object.keys(HOSTED) as HostedProvider[]
  const provider = oneOf(options.provider, [...hosted, 'altcha'], ['provider'])
  if (provider === 'altcha') return altchaVerifier(options as AltchaOptions, store)
  return hostedVerifier(provider, options as HostedCaptchaOptions)
}

/** A verifier, and the memory that makes each proof work once. */
export class Captcha {
  readonly field: string
  private readonly verifier: Verifier
  private readonly used: Limiter
  private warnedAt = -Infinity

  constructor(
    options: CaptchaOptions,
    private readonly store: Store,
    private readonly logger: Logger,
  ) {
    this.verifier = verifierOf(options, store)
    this.field = text(this.verifier.field ?? 'proof', ['field'])
    // One name for all guards, or those that share a secret would each accept the same proof.
    this.used = new Limiter({ name: 'login proofs', limits: { limit: 1, window: HOUR }, store })
  }

  challenge(): MaybePromise<Challenge> {
    return this.verifier.challenge?.() ?? { provider: 'custom', field: this.field }
  }

  /** Whether `proof` is good and unused. Afterwards it is used. */
  async redeem(proof: unknown, ip: string): Promise<boolean> {
    if (typeof proof !== 'string' || proof === '' || proof.length > LONGEST_PROOF) return false
    const verdict = await this.verify(proof, ip)
    const id = verdict === true ? proof : verdict
    if (typeof id !== 'string' || id === '') return false
    return (await this.used.take(this.store.digest(id))).allowed
  }

  private async verify(proof: string, ip: string): Promise<boolean | string> {
    try {
      return await this.verifier.verify(proof, { ip })
    } catch (error) {
      const now = this.store.clock.now()
      if (now - this.warnedAt >= MINUTE) {
        this.warnedAt = now
        this.logger.warn(`a CAPTCHA could not be verified, so it was not accepted: ${error}`)
      }
      return false
    }
  }
}

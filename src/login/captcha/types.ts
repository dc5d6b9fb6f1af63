import type { Duration } from '../../support/duration.js'
import type { MaybePromise } from '../../support/maybe-promise.js'

/** Tells a front end what to show. It is plain data. */
export interface Challenge {
  /** A CAPTCHA's provider, `'reset-link'`, or a verifier's own name. */
  provider: string
  /** The field of the body that carries the proof. */
  field?: string
  /** For a hosted CAPTCHA's widget. */
  siteKey?: string
  action?: string
  /** For the `challenge` attribute of ALTCHA's widget. */
  puzzle?: object
}

export type HostedProvider = 'turnstile' | 'hcaptcha' | 'recaptcha'

export interface HostedCaptchaOptions {
  provider: HostedProvider
  siteKey: string
  secret: string
  /** Accept only proofs that were made on these hosts. */
  hostname?: string | readonly string[]
  /** Accept only proofs that were made for this action. Turnstile and reCAPTCHA v3 have one. */
  action?: string
  /** The lowest reCAPTCHA v3 score to accept. Default 0.5. */
  minScore?: number
  /** Default 5 seconds. */
  timeout?: Duration
  /** Default: the provider's own. */
  verifyUrl?: string
}

export interface AltchaOptions {
  provider: 'altcha'
  /** Signs the puzzles. With a shared store, every process must give the same. */
  secret?: string
  /** PBKDF2 iterations for each of about 256 tries. Default 5,000. */
  cost?: number
}

/** Any other CAPTCHA. */
export interface Verifier {
  /** The field of the body that carries the proof. Default `'proof'`. */
  field?: string | undefined
  challenge?(): MaybePromise<Challenge>
  /**
   * Whether a proof is good. If one proof can be spelled in several ways, answer with text that
   * identifies it in place of `true`. A proof must expire within an hour.
   */
  verify(proof: string, context: { ip: string }): MaybePromise<boolean | string>
}

export type CaptchaOptions = HostedCaptchaOptions | AltchaOptions | Verifier

import type { RequestView } from '../../http/exchange.js'
import type { MaybePromise } from '../../support/maybe-promise.js'
import { invalid, oneOrMany, text } from '../../support/options.js'
import { bodyFields, type Fields, formFields, squash, valuesOf } from './fields.js'

export const LARGEST_BODY = 64 * 1024

/** A field such as `'email'` or `'user.email'`, several of them, or a function. */
export type AccountSource<Request> =
  | string
  | readonly string[]
  | ((request: Request) => MaybePromise<string | number | null | undefined>)

export type Credentials =
  { account: string | number; proof: unknown } | { problem: 'missing' | 'unreadable' | 'too large' }

function accountIn(inBody: unknown[], inQuery: unknown[], proof: unknown): Credentials {
  const [account, ...others] = [...inBody, ...inQuery]
  if (account === undefined) return { problem: 'missing' }
  // A page whose address names the account may post to itself.
  const isSingle = inBody.length <= 1 && others.every((it) => it === account)
  const isText = typeof account === 'string' || typeof account === 'number'
  return isSingle && isText ? { account, proof } : { problem: 'unreadable' }
}

/** Returns a function that finds the account and the proof in a request. */
export function credentialsReader<Request>(
  source: AccountSource<Request>,
  proofField: string | undefined,
): (request: RequestView<Request>) => Promise<Credentials> {
  const given = typeof source === 'function' ? [] : oneOrMany(source, ['account'], text)
  const names = [...new Set(given.map(squash))]
  if (typeof source !== 'function' && (names.length === 0 || names.includes(''))) {
    throw invalid(['account'], 'the name of a field, such as "email"', source)
  }
  const accountsIn = (fields: Fields): unknown[] => names.flatMap((it) => valuesOf(fields, it))

  return async (request) => {
    const body = (await request.body?.(LARGEST_BODY)) ?? { parsed: undefined }
    const fields = await bodyFields(request, body)
    // A widget may add its field beside an empty one of the same name.
    const proofs = proofField === undefined ? [] : valuesOf(fields ?? [], squash(proofField))
    const proof = request.header('login-proof') ?? proofs.find((it) => it !== '')
    if (typeof source === 'function') {
      return accountIn([(await source(request.native)) ?? undefined], [], proof)
    }
    if (fields === undefined) return { problem: 'isTooLarge' in body ? 'too large' : 'unreadable' }
    const query = /\?(.*)/s.exec(request.target)?.[1] ?? ''
    return accountIn(accountsIn(fields), accountsIn(formFields(query)), proof)
  }
}

// The `identity` field.
import type { z } from 'zod'
import { headerName } from '../../http/address/client.js'
import { duration } from '../../support/duration.js'
import {
  fields,
  listOf,
  scalar,
  secretField,
  textField,
  urlField,
  waitField,
} from '../file/fields.js'

const headerField = scalar('the name of a header', (it) => headerName(it, []))
const CREDENTIAL_HEADERS = ['x-api-key', 'authorization']

const jwt = fields({
  secret: secretField(8).optional(),
  publicKey: textField.optional(),
  jwks: urlField.transform((it) => it.href).optional(),
  issuer: listOf(textField).optional(),
  audience: listOf(textField).optional(),
  clockTolerance: scalar('a duration', (it) => duration(it, [], 0)).prefault(0),
  header: headerField.prefault('authorization'),
  cookie: textField.optional(),
  claims: fields({
    user: textField.prefault('sub'),
    org: textField.prefault('org'),
    plan: textField.prefault('plan'),
    session: textField.prefault('sid'),
  }).prefault({}),
})
  .refine(
    (it) => [it.secret, it.publicKey, it.jwks].filter(Boolean).length === 1,
    'expected exactly one of secret, publicKey and jwks',
  )
  .refine(
    (it) => it.jwks === undefined || it.issuer !== undefined || it.audience !== undefined,
    'jwks needs issuer or audience, or a token made for any other service would be believed',
  )

const apiKeys = fields({
  file: textField,
  header: listOf(headerField).prefault(CREDENTIAL_HEADERS),
})

const lookup = fields({
  url: urlField.transform((it) => it.href),
  token: secretField(1).optional(),
  header: listOf(headerField).prefault(CREDENTIAL_HEADERS),
  cookie: textField.optional(),
  cacheFor: waitField.prefault('1m'),
  timeout: waitField.prefault('2s'),
  unknownPerAddress: textField.prefault('100/min'),
  overall: textField.prefault('500/s'),
})

const headers = fields({
  user: headerField.optional(),
  org: headerField.optional(),
  apiKey: headerField.optional(),
  session: headerField.optional(),
  plan: headerField.optional(),
})

export const identitySchema = fields({
  headers: headers.optional(),
  jwt: jwt.optional(),
  apiKeys: apiKeys.optional(),
  lookup: lookup.optional(),
})

export type HeaderSettings = z.output<typeof headers>
export type JwtSettings = z.output<typeof jwt>
export type ApiKeySettings = z.output<typeof apiKeys>
export type LookupSettings = z.output<typeof lookup>

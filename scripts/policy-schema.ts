// Writes deploy/headgate.schema.json, for editors. It only guides: `headgate check` decides.
import { writeFileSync } from 'node:fs'
import { z } from 'zod'
import { decisionsSchema } from '../src/gateway/decisions/section.js'
import { identitySchema } from '../src/gateway/identity/settings.js'
import { monitorSchema } from '../src/gateway/monitor.js'
import { settingsSchema } from '../src/gateway/settings.js'
import { PART_NAMES } from '../src/http/counted-by.js'
import { ALGORITHMS } from '../src/limiter/parse-limit.js'

type Schema = Record<string, unknown>

const text = { type: 'string' }
const variable = { type: 'string', pattern: '^\\$' }
const either = (...anyOf: Schema[]): Schema => ({ anyOf })
const whole = either({ type: 'integer', minimum: 0 }, variable)
const flag = either({ type: 'boolean' }, variable)
const duration = either(text, { type: 'integer', minimum: 0 })
const anyFields = { type: 'object' }
const off = { const: false }
const choice = (...names: string[]): Schema => either({ enum: names }, variable)
const oneOrMany = (item: Schema): Schema => either(item, { type: 'array', items: item })
const about = (description: string, schema: Schema): Schema => ({ description, ...schema })
const limits = { $ref: '#/definitions/limits' }

function fields(properties: Record<string, Schema>, ...required: string[]): Schema {
  return { type: 'object', properties, required, additionalProperties: false }
}

function fromZod(schema: z.ZodType): Schema {
  const { $schema: _, ...converted } = z.toJSONSchema(schema, {
    io: 'input',
    target: 'draft-7',
    // Fields that take a list also take one item alone.
    override: ({ jsonSchema }) => {
      if (jsonSchema.type === 'array') Object.assign(jsonSchema, { type: ['array', 'string'] })
    },
  })
  return converted
}

const limit = fields({
  algorithm: about('Default: a rolling limit', choice(...Object.keys(ALGORITHMS))),
  limit: whole,
  window: about('Such as 1s, 15m or 1h', duration),
  burst: about('What a token bucket holds', whole),
  queue: about('How many units may wait in a leaky bucket', whole),
  calendar: about('Resets at local midnight', choice('day', 'week', 'month')),
  timeZone: about('An IANA name. Default: UTC', text),
  concurrent: about('Requests in flight', whole),
  lease: about('How long a slot outlives a gateway that died', duration),
  name: text,
  per: about('Count on this part of the caller', choice(...PART_NAMES, 'global')),
  counts: about('"calls" charges 1 whatever the cost', choice('cost', 'calls')),
})

const ruleDefaults = {
  onStoreError: about('While the store is down', choice('local', 'allow', 'fail')),
  instances: about('How many gateways share the store', whole),
  shadow: about('Count and report, but refuse nothing', flag),
  status: about('Of a refusal. Default: 429', whole),
  message: about('The error of a refusal, or its whole body', either(text, anyFields)),
  problem: about('Refuse with application/problem+json', flag),
}

const ban = fields({ after: whole, for: duration, max: duration, within: duration }, 'after', 'for')
const by = either(choice(...PART_NAMES, 'bearer'), { type: 'string', pattern: '^(header|cookie):' })

const rule = {
  name: about('Names the counters, and appears in refusals and metrics', text),
  match: about('Such as /api/* or GET /items/:id. Default: every request', oneOrMany(text)),
  exempt: about('No rule applies to what this one matches', flag),
  limits,
  plans: about('Limits by plan name', { type: 'object', additionalProperties: limits }),
  defaultPlan: about('For a caller without a known plan. Default: the lowest', text),
  by: about('Whom to count. Default: ip', oneOrMany(by)),
  unverified: about('Nobody has checked what "by" reads', flag),
  ceiling: limits,
  cost: whole,
  ban: about('Block a caller after this many refusals', ban),
  countOnly: about('Give the charge back otherwise', choice('failed', 'successful')),
  onLimit: about('"stale" answers with the last good response', choice('refuse', 'stale')),
  login: about('Login defence: see docs/login.md', either(flag, anyFields)),
  llm: about('The limits are token budgets: see docs/llm.md', either(flag, anyFields)),
  ...ruleDefaults,
}

const styles = choice('x-ratelimit', 'github', 'ietf', 'draft-6', 'draft-7')

const file = {
  $schema: text,
  ...(fromZod(settingsSchema).properties as Record<string, Schema>),
  store: about('memory, a Redis URL, or the options of a store', either(text, anyFields)),
  identity: about('Who is calling', fromZod(identitySchema)),
  decisions: about('Forward-auth and the JSON API', either(flag, fromZod(decisionsSchema))),
  monitor: about('Metrics, alerts and the dashboard', either(flag, fromZod(monitorSchema))),
  trustProxy: about('Proxies whose forwarding header is believed', oneOrMany(text)),
  addressHeader: about('The header that they write. Default: X-Forwarded-For', text),
  exempt: about('Addresses that are never counted', oneOrMany(text)),
  deny: about('Addresses that get 403', oneOrMany(text)),
  headers: about('Styles of rate-limit headers', either(off, oneOrMany(styles))),
  cors: about('Origins that may read refusals with credentials', either(off, oneOrMany(text))),
  stale: about('The cache behind onLimit: stale', fields({ maxBytes: whole, maxAge: duration })),
  ...ruleDefaults,
  rules: about('Every matching rule applies', { type: 'array', items: fields(rule, 'name') }),
}

const schema = {
  $schema: 'http://json-schema.org/draft-07/schema#',
  title: 'Headgate policy',
  ...fields(file),
  definitions: { limits: about('Such as 100/min, or unlimited', oneOrMany(either(text, limit))) },
}

writeFileSync(process.argv[2] ?? 'deploy/headgate.schema.json', JSON.stringify(schema, null, 2))

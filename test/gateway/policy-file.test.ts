// biome-ignore-all lint/suspicious/noTemplateCurlyInString: the file's variables are written so
import path from 'node:path'
import { describe, expect, test } from 'vitest'
import { hashKey } from '../../src/gateway/identity/api-keys.js'
import { PolicyFile } from '../../src/gateway/policy-file.js'
import { folderWith } from '../support/gateway.js'

const RULE = 'rules:\n  - { name: api, limits: 5/min }\n'
const logger = { warn() {} }

async function load(text: string | Buffer, environment = {}, files = {}) {
  const folder = folderWith({ 'p.yaml': text, ...files })
  const file = PolicyFile.read(path.join(folder, 'p.yaml'), { environment })
  const store = await file.openStore(logger, 'checking')
  await store.close()
  return { file, policy: file.compile({ store, logger }) }
}

describe('a mistake names its line', () => {
  test.each([
    [`${RULE}  - name: b\n    limits: 5/mni`, '4: rules[1].limits: expected a limit'],
    [`${RULE}  - name: b\n    limts: 5/min`, '4: rules[1].limts: unknown option'],
    [`${RULE}  - { name: api, limits: 1/s }`, '3: rules[1].name: duplicate rule'],
    [`${RULE}deny:\n  - 10.0.0.0/8\n  - 10.0.0/8`, '5: deny[1]: expected an address'],
    [`${RULE}upsteam: http://a`, '3: upsteam: unknown option; expected one of listen, upstream'],
    [`${RULE}upstream: localhost:3000`, '3: upstream: expected a URL that begins with http://'],
    [`${RULE}listen: 99999`, '3: listen: expected HOST:PORT, such as 127.0.0.1:8080, got 99999'],
    [`${RULE}timeouts:\n  drain: soon`, '4: timeouts.drain: expected a duration'],
    [`${RULE}timeouts:\n  drian: 1s`, '4: timeouts.drian: unknown option; expected one of'],
    [`${RULE}timeouts: 5`, '3: timeouts: expected an object, got 5'],
    [`${RULE}store: memcached`, '3: store.type: expected one of memory, redis'],
    [`${RULE}store:\n  url: redis://127.0.0.1:1\n  timeout: x`, '5: store.timeout: expected'],
    [`${RULE}store:\n  maxKeys: -1`, '4: store.maxKeys: expected a whole number'],
    [`${RULE}store:\n  listen: a:1\n  secret: ""`, '5: store.secret: expected some text'],
    [`store: { listen: a:1, secret: b }\nrules: [{ name: a, limits: { concurrent: 1 } }]`, '2: '],
    [`${RULE}identity:\n  jwt: { issuer: a }`, '4: identity.jwt: expected exactly one of'],
    [`${RULE}identity:\n  jwt: { jwks: "https://a" }`, '4: identity.jwt: jwks needs issuer'],
    [`${RULE}identity:\n  jwt: { publicKey: p.yaml }`, '4: identity.jwt.publicKey: expected a'],
    [`${RULE}identity:\n  headers: { user: x }`, '4: identity.headers: needs trustProxy'],
    [
      `${RULE}identity:\n  apiKeys: {}`,
      '4: identity.apiKeys.file: expected some text, got nothing',
    ],
    [`${RULE}identity:\n  apiKeys: { file: none }`, '4: identity.apiKeys.file: '],
    [`${RULE}identity:\n  lookup: { url: "http://a", overall: x }`, '4: identity.lookup.overall'],
    [`${RULE}decisions:\n  listen: 0.0.0.0:1`, '4: decisions.listen: needs a token'],
    [`${RULE}decisions: true\nstore: redis://a`, '4: store.secret: decisions need a secret'],
    [`${RULE}rules: []`, '3: Map keys must be unique'],
    [`${RULE}cors: *`, '3: '],
    [`${RULE}\tdeny: []`, '3: Tabs are not allowed'],
    ['{\n "rules": [\n  {"name": "a",\n   "limits": 7}\n ]\n}', '4: rules[0].limits: expected'],
    ['rules:\n  - name: a\n    limits: ${LIMIT}', '3: the environment variable LIMIT is not set'],
    ['\nrules:\n', '2: rules: expected a list of rules, got nothing'],
    ['', '1: expected fields such as upstream and rules'],
  ])('%j', async (text, message) => {
    await expect(load(text)).rejects.toThrow(`p.yaml:${message}`)
  })

  test.each([
    [`- hash: ${hashKey('a')}\n- hash: ${hashKey('a')}`, '2: [1].hash: this key is listed twice'],
    [`- hash: ${hashKey('a')}\n  paln: pro`, '2: [0].paln: unknown option'],
    [`- hash: ${hashKey('a')}\n  user: 1.5`, '2: [0].user: expected text'],
    [`- hash: ${hashKey('a')}\n  anchor: 01/02/2027`, '2: [0].anchor: expected a day'],
    ['', '1: expected a list of keys'],
  ])('in a key file: %j', async (keys, message) => {
    const loading = load(`${RULE}identity: { apiKeys: { file: k.yaml } }`, {}, { 'k.yaml': keys })
    await expect(loading).rejects.toThrow(`k.yaml:${message}`)
  })

  test.each([
    'store: redis:/:hunter2@host',
    'upstream: http://ann:hunter2@host',
    'identity: { jwt: hunter2 }',
    'identity: { jwt: { secret: hunter2 } }',
    'identity: { apiKeys: { file: k.yaml } }',
    'decisions: { token: "hunter2 }',
  ])('and never a secret: %s', async (line) => {
    const error = await load(RULE + line, {}, { 'k.yaml': '- hash: hunter2' }).catch((it) => it)
    expect(error.name).toBe('FileError')
    expect(error.message).not.toContain('hunter2')
  })

  test('or says why the file cannot be read', async () => {
    await expect(load(Buffer.alloc(17 * 2 ** 20))).rejects.toThrow('larger than 16 MB')
    await expect(load(Buffer.from(`\uFEFF${RULE}`, 'utf16le'))).rejects.toThrow(/utf-8/i)
  })
})

describe('variables', () => {
  test.each([
    ['${A}', 'x: [1, 2]\nstatus: 200 # no', 'x: [1, 2]\nstatus: 200 # no'],
    ['a ${A} b', '${A}$&', 'a ${A}$& b'],
    ['${A}', '42', 42],
    ['${A}', '007', '007'],
    ['"${A}"', '42', '42'],
    ['${A}', 'true', true],
    ['[007, 12345678901234567891]', '', ['007', '12345678901234567891']],
    ['$A', 'bare', 'bare'],
    ['"$A"', 'bare', '$A'],
    ['${A:-5/min}', '', '5/min'],
    ['${UNSET:-}', '', ''],
    ['$${A}', 'x', '${A}'],
  ])('%s with %j is %j', async (written, A, value) => {
    const { file } = await load(`${RULE}# \${UNSET}\nmessage: { a: ${written} }`, { A })
    expect(file.values.message).toEqual({ a: value })
  })
})

test.each([
  ['with a BOM and CRLF', `\uFEFF${RULE.replaceAll('\n', '\r\n')}`],
  ['as JSON with tabs', JSON.stringify({ rules: [{ name: 'api', limits: '5/min' }] }, null, '\t')],
  ['with empty fields', `---\n${RULE}deny:\ntimeouts:\nstore: Memory`],
  ['with anchors', 'rules:\n  - &a { name: b, limits: 5/min }\n  - { <<: *a, name: api }'],
])('a file %s loads', async (_, text) => {
  const { file, policy } = await load(text)
  expect(policy.limiter('api').take('a')).toMatchObject({ limit: 5, windowMs: 60_000 })
  expect(file.settings.listen).toEqual({ host: '127.0.0.1', port: 8080 })
})

test('reads numbers and flags in quotes, where text would mean nothing', async () => {
  const rule = { name: '404', limits: { limit: '${LIMIT}', window: '1m' }, shadow: 'true' }
  const { policy } = await load(JSON.stringify({ rules: [rule], instances: '2' }), { LIMIT: '30' })
  expect(policy.limiter('404')).toMatchObject({ shadow: true, instances: 2 })
  expect(policy.limiter('404').peek('k').limit).toBe(30)
})

import { execFileSync } from 'node:child_process'
import fs from 'node:fs'
import path from 'node:path'
import { Ajv } from 'ajv'
import { expect, it } from 'vitest'
import { parse } from 'yaml'
import schema from '../../deploy/headgate.schema.json' with { type: 'json' }
import { PolicyFile } from '../../src/gateway/policy-file.js'
import { memoryStore } from '../../src/index.js'
import { folderWith } from '../support/gateway.js'
import { policiesInManual } from './manual.js'

const validate = new Ajv({ strict: false }).compile(schema)

/** The options that the gateway lists when it meets an unknown one. */
function knownBeside(policy) {
  try {
    new PolicyFile('policy', policy).compile({ store: memoryStore(), logger: console })
  } catch (error) {
    return error.message.split('expected one of ')[1].split(', ')
  }
  return []
}

it('is what scripts/policy-schema.ts writes', () => {
  const file = path.join(folderWith(), 'schema.json')
  execFileSync(process.execPath, ['--import', 'tsx', 'scripts/policy-schema.ts', file])
  expect(JSON.parse(fs.readFileSync(file, 'utf8'))).toEqual(schema)
})

it('names the same fields and rule options as the gateway', () => {
  expect(Object.keys(schema.properties).sort()).toEqual(knownBeside('oops: 1').sort())
  const ruleOptions = knownBeside('rules: [{ oops: 1 }]').filter((it) => it !== 'handler')
  expect(Object.keys(schema.properties.rules.items.properties).sort()).toEqual(ruleOptions.sort())
})

it('accepts the example and every policy in the manual', () => {
  const example = fs.readFileSync('deploy/example/headgate.yaml', 'utf8')
  for (const { code, place } of [{ code: example, place: 'example' }, ...policiesInManual()]) {
    validate(parse(code))
    expect(validate.errors, place).toBeNull()
  }
})

it('marks a misspelt option', () => {
  expect(validate(parse('rules: [{ name: a, limits: { limit: 1, windows: 1s } }]'))).toBe(false)
})

// The manual must stay true: its code compiles, its policies load, and its links lead somewhere.
import fs from 'node:fs'
import path from 'node:path'
import ts from 'typescript'
import { describe, expect, it } from 'vitest'
import { folderWith, runCommand } from '../support/gateway.js'
import { blocksIn, PAGES, policiesInManual, textOf } from './manual.js'

it('type-checks every TypeScript snippet', () => {
  const snippets = new Map(
    blocksIn('ts').map(({ code, place }) => [path.resolve(`${place}.ts`), `${code}\nexport {}`]),
  )
  const configHost = { ...ts.sys, onUnRecoverableConfigFileDiagnostic: () => {} }
  const { options } = ts.getParsedCommandLineOfConfigFile('tsconfig.tools.json', {}, configHost)
  const host = ts.createCompilerHost(options)
  const { readFile } = host
  host.readFile = (file) => snippets.get(file) ?? readFile(file)
  const program = ts.createProgram([...snippets.keys()], options, host)
  const problems = [...snippets.keys()].flatMap((name) => {
    const file = program.getSourceFile(name)
    return [...program.getSyntacticDiagnostics(file), ...program.getSemanticDiagnostics(file)]
  })
  expect(snippets.size).toBeGreaterThan(20)
  expect(ts.formatDiagnostics(problems, host)).toBe('')
}, 180_000)

describe('a policy in the manual', () => {
  const files = { 'keys.yaml': textOf('deploy/example/keys.yaml') }

  it.each(policiesInManual())('$place passes headgate check', async ({ code }) => {
    const names = Array.from(code.matchAll(/\$\{(\w+)\}/g), ([, name]) => name)
    const filled = (name) => (name.includes('URL') ? 'https://127.0.0.1:1' : name.padEnd(32, 'x'))
    const env = Object.fromEntries(names.map((name) => [name, filled(name)]))
    env.REDIS_URL = 'redis://127.0.0.1:1'
    const cwd = folderWith({ ...files, 'policy.yaml': code })
    const { code: exitCode, stderr } = await runCommand(['check', 'policy.yaml'], { cwd, env })
    expect(exitCode, stderr).toBe(0)
  })
})

function anchorsOf(page) {
  const headings = textOf(page).matchAll(/^#+ (.+)$/gm)
  return Array.from(headings, ([, title]) =>
    title
      .toLowerCase()
      .replace(/[^\w -]/g, '')
      .replaceAll(' ', '-'),
  )
}

it('links only to files and headings that exist', () => {
  const broken = PAGES.flatMap((page) => {
    const links = Array.from(textOf(page).matchAll(/\]\((?!https?:)([^)#]*)(?:#([^)]+))?\)/g))
    return links.flatMap(([link, file, anchor]) => {
      const target = file === '' ? page : path.join(path.dirname(page), file)
      const isSound = fs.existsSync(target) && (!anchor || anchorsOf(target).includes(anchor))
      return isSound ? [] : [`${page}: ${link}`]
    })
  })
  expect(broken).toEqual([])
})

it('lists every page in the README', () => {
  const readme = textOf('README.md')
  expect(PAGES.slice(1).filter((page) => !readme.includes(`](${page})`))).toEqual([])
})

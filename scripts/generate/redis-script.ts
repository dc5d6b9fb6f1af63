// Compiles the algorithms and the Lua side of the Redis store into one script.
import { createHash } from 'node:crypto'
import fs from 'node:fs'
import { createRequire } from 'node:module'
import path from 'node:path'
import type { Generator } from '../generator.js'

const ENTRY = 'src/stores/redis/lua/main.ts'
const EXTENSIONS = '@typescript-to-lua/language-extensions/index.d.ts'
const IMPORT = /^import [^;]*?from '(.+)\.js'\n/gm

/** With a first line like these, a server that cannot write refuses the script before it runs. */
const FIRST_LINES = { REDIS_SCRIPT: '#!lua', UPSTASH_SCRIPT: '#!lua flags=allow-key-locking' }

/** Globals cost a table look-up at every use, and locals do not. */
const HOT_GLOBALS = ['math.floor', 'math.ceil', 'math.huge', 'struct.pack', 'struct.unpack']

/**
 * Joins a module and its imports into one. Redis runs a script from the top on every call, so a
 * table of modules would be built again each time.
 */
function flatten(file: string, seen: Set<string>): string {
  if (seen.has(file)) return ''
  seen.add(file)
  const source = fs.readFileSync(file, 'utf8')
  const imported = [...source.matchAll(IMPORT)].map(([, name]) =>
    flatten(path.join(path.dirname(file), `${name}.ts`), seen),
  )
  const own = source
    .replace(IMPORT, '')
    .replace(/^\/\/\/ .*/gm, '')
    .replace(/^export /gm, '')
    .replace(/^enum /gm, 'const enum ')
  return [...imported, own].join('\n')
}

async function compile(source: string): Promise<string> {
  const tstl = await import('typescript-to-lua')
  const extensions = createRequire(import.meta.url).resolve(EXTENSIONS)
  const files = {
    'main.ts': `${source}\nexport {}`,
    'extensions.d.ts': fs.readFileSync(extensions, 'utf8'),
  }
  const { diagnostics, transpiledFiles } = tstl.transpileVirtualProject(files, {
    luaTarget: tstl.LuaTarget.Lua51,
    luaLibImport: tstl.LuaLibImportKind.None,
    noImplicitSelf: true,
    noHeader: true,
    removeComments: true,
    strict: true,
    skipLibCheck: true,
    lib: ['lib.es2023.d.ts'],
  })
  const problems = diagnostics.map(({ messageText: it }) =>
    typeof it === 'string' ? it : it.messageText,
  )
  const lua = transpiledFiles[0]?.lua ?? ''
  const helper = lua.match(/__TS__\w+/)
  if (helper) problems.push(`${helper[0]} needs the runtime library, which the script leaves out`)
  if (problems.length > 0) throw new Error(`Cannot compile to Lua:\n${problems.join('\n')}`)
  return lua.replace('local ____exports = {}\n', '').replace('____exports', 'main()')
}

function localise(lua: string): string {
  return HOT_GLOBALS.reduce((text, name) => {
    const local = name.replace('.', '_')
    return `local ${local} = ${name}\n${text.replaceAll(name, local)}`
  }, lua)
}

async function generate(): Promise<string> {
  const lua = localise(await compile(flatten(ENTRY, new Set()))).replace(/^ +/gm, '')
  const scripts = Object.entries(FIRST_LINES).map(([name, firstLine]) => {
    const sha = createHash('sha1').update(`${firstLine}\n${lua}`).digest('hex')
    return `export const ${name} = { sha: '${sha}', source: \`${firstLine}\\n\${BODY}\` }\n`
  })
  return [`const BODY: string = ${JSON.stringify(lua)}\n`, ...scripts].join('')
}

export default {
  output: 'src/stores/redis/script.generated.ts',
  inputs: ['src/algorithms', 'src/stores/redis/lua', 'src/stores/redis/protocol.ts'],
  generate,
} satisfies Generator

// Compiles the algorithms and the Lua side of the Redis store into one script.
import { createHash } from 'node:crypto'
import fs from 'node:fs'
import { createRequire } from 'node:module'
import path from 'node:path'
import type { Generator } from '../generator.js'
import { tuneLua } from '../tune-lua.js'

const ENTRY = 'src/stores/redis/lua/main.ts'
/** Imported by lazy modules and by others too, so they come first. */
const SHARED_MODULES = [
  'src/algorithms/types.ts',
  'src/algorithms/exact.ts',
  'src/algorithms/kinds.ts',
  'src/algorithms/take.ts',
  'src/stores/redis/lua/batch.ts',
  'src/stores/redis/lua/cell.ts',
  'src/stores/redis/lua/record.ts',
]
const EXTENSIONS = '@typescript-to-lua/language-extensions/index.d.ts'
const IMPORT = /^import (?:type )?\{([^}]*)\} from '(.+)\.js'\n/gm

/** With a first line like these, a server that cannot write refuses the script before it runs. */
const FIRST_LINES = { REDIS_SCRIPT: '#!lua', UPSTASH_SCRIPT: '#!lua flags=allow-key-locking' }

/** Most calls need none or one of these, so each is defined when it is first used. */
const LAZY_MODULES = [
  'bucket',
  'fixed-window',
  'sliding-log',
  'sliding-window',
  'counters',
  'log',
  'marks',
]

function lazyName(file: string): string | undefined {
  const name = path.basename(file, '.ts')
  return LAZY_MODULES.includes(name) ? `module_${name.replace('-', '_')}` : undefined
}

/**
 * Joins a module and its imports into one. Redis runs a script from the top on every call, so
 * whatever is defined there is paid for each time.
 */
function flatten(file: string, seen: Set<string>): string {
  if (seen.has(file)) return ''
  seen.add(file)
  const source = fs.readFileSync(file, 'utf8')
  let own = source.replace(IMPORT, '').replace(/^\/\/\/ .*/gm, '')
  let imported = ''
  for (const [, names = '', specifier] of source.matchAll(IMPORT)) {
    const dependency = path.join(path.dirname(file), `${specifier}.ts`)
    imported += flatten(dependency, seen)
    const lazy = lazyName(dependency)
    if (lazy === undefined) continue
    const uses = new RegExp(`\\b(?:${names.match(/\w+/g)?.join('|')})\\b`, 'g')
    own = own.replace(uses, `(${lazy} ?? load_${lazy}()).$&`)
  }
  // The source has no semicolons, so a line must not begin with a bracket.
  own = own.replace(/^ *(?=\(module_)/gm, ';')
  const exported = [...own.matchAll(/^export (?:function|const) (\w+)/gm)].map(([, name]) => name)
  own = own.replace(/^export /gm, '').replace(/^enum /gm, 'const enum ')
  const lazy = lazyName(file)
  if (lazy === undefined) return imported + own
  // What only this module imports is defined with it. Shared modules were seen earlier.
  return `let ${lazy}: ReturnType<typeof load_${lazy}> | undefined
    function load_${lazy}() {
      ${imported}${own}
      const loaded = { ${exported.join(', ')} }
      ${lazy} = loaded
      return loaded
    }\n`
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

async function generate(): Promise<string> {
  const seen = new Set<string>()
  const sources = [...SHARED_MODULES, ENTRY].map((file) => flatten(path.normalize(file), seen))
  const lua = tuneLua(await compile(sources.join('')))
  const scripts = Object.entries(FIRST_LINES).map(([name, firstLine]) => {
    const sha = createHash('sha1').update(`${firstLine}\n${lua}`).digest('hex')
    return `export const ${name} = { sha: '${sha}', source: \`${firstLine}\\n\${BODY}\` }\n`
  })
  return [`const BODY: string = ${JSON.stringify(lua)}\n`, ...scripts].join('')
}

export default {
  output: 'src/stores/redis/script.generated.ts',
  inputs: [
    'src/algorithms',
    'src/stores/redis/lua',
    'src/stores/redis/protocol.ts',
    'scripts/tune-lua.ts',
  ],
  generate,
} satisfies Generator

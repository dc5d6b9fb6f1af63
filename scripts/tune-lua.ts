// Rewrites typescript-to-lua's output for an interpreter that optimises nothing.

/** A global costs two table look-ups at every use, and a local none. */
const HOT_GLOBALS = [
  'KEYS',
  'math.floor',
  'math.ceil',
  'struct.pack',
  'struct.unpack',
  'redis.call',
]

const NUMBER_CONSTANT = /^ *local ([A-Z_]+) = (\d+(?: [*^] \d+)?)\n/gm
const ONE_EXPRESSION = /^ *local function (\w+)\(([\w, ]+)\)\n *return (.+)\n *end\n/gm
/** A name that is not a field. */
const NAME = /(?<![\w.:])[a-z_]\w*/gi
const KEYWORDS = ['and', 'or', 'not', 'nil', 'math']

function usesOf(name: string, suffix = ''): RegExp {
  return new RegExp(`(?<![\\w.:"])${name}\\b${suffix}`, 'g')
}

function foldConstants(lua: string): string {
  let result = lua
  for (const [definition, name = '', value] of lua.matchAll(NUMBER_CONSTANT)) {
    result = result.replace(definition, '').replace(usesOf(name), `(${value})`)
  }
  return result
}

/**
 * Replaces calls of functions that are one expression over their own parameters. Only calls whose
 * arguments are names, fields or numbers qualify, so nothing is evaluated twice or out of order.
 */
function inlineOnce(lua: string): string {
  for (const [definition, name = '', list = '', body = ''] of lua.matchAll(ONE_EXPRESSION)) {
    const parameters = list.split(', ')
    const known = [...parameters, ...KEYWORDS]
    if (!body.match(NAME)?.every((it) => known.includes(it))) continue
    const call = usesOf(`(?<!function )${name}`, '\\(([\\w., ]+)\\)')
    const inlined = lua.replace(call, (_, given: string) => {
      const values = given.split(', ')
      return `(${body.replace(NAME, (it) => values[parameters.indexOf(it)] ?? it)})`
    })
    if (inlined === lua) continue
    const isStillUsed = (inlined.match(usesOf(name))?.length ?? 0) > 1
    return isStillUsed ? inlined : inlined.replace(definition, '')
  }
  return lua
}

function inline(lua: string): string {
  const inlined = inlineOnce(lua)
  return inlined === lua ? lua : inline(inlined)
}

function localise(lua: string): string {
  return HOT_GLOBALS.reduce((text, name) => {
    const local = name.replace('.', '_')
    return `local ${local} = ${name}\n${text.replaceAll(name, local)}`
  }, lua)
}

export function tuneLua(lua: string): string {
  const withInfinity = lua.replaceAll('math.huge', '1e999')
  const compact = withInfinity
    .replace(/^ +/gm, '')
    .replace(/\(\n/g, '(')
    .replace(/,\n/g, ', ')
    .replace(/\n\)/g, ')')
  return localise(inline(foldConstants(compact)))
}

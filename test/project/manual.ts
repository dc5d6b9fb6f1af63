import fs from 'node:fs'

export const PAGES = [
  'README.md',
  'CHANGELOG.md',
  ...fs.readdirSync('docs').flatMap((name) => (name.endsWith('.md') ? [`docs/${name}`] : [])),
]
export const textOf = (page) => fs.readFileSync(page, 'utf8')

export function blocksIn(language) {
  const fence = new RegExp(`^\`\`\`${language}\n([^]*?)^\`\`\``, 'gm')
  return PAGES.flatMap((page) =>
    Array.from(textOf(page).matchAll(fence), ({ 1: code, index, input }) => {
      return { code, place: `${page}:${input.slice(0, index).split('\n').length}` }
    }),
  )
}

export const policiesInManual = () => blocksIn('yaml').filter(({ code }) => /^rules:/m.test(code))

import { median, medianRatio, type Samples } from './measure.js'

export function figure(value: number): string {
  return value.toLocaleString('en-US', { maximumSignificantDigits: 3 })
}

export function printTable(title: string, header: string[], rows: string[][]): void {
  const widths = header.map((_, i) =>
    Math.max(...[header, ...rows].map((it) => it[i]?.length ?? 0)),
  )
  const line = (cells: string[]): string =>
    `| ${cells.map((cell, i) => cell.padEnd(widths[i] as number)).join(' | ')} |`
  const rule = widths.map((width) => '-'.repeat(width))
  console.log(`\n### ${title}\n\n${[header, rule, ...rows].map(line).join('\n')}`)
}

/** Prints each contender's median, and how many times better the first contender did. */
export function printComparison(
  title: string,
  unit: string,
  better: 'lower' | 'higher',
  samples: Samples,
): void {
  const [ourName = '', ours = []] = [...samples][0] ?? []
  const rows = [...samples].map(([name, values]) => {
    const lead = better === 'lower' ? medianRatio(values, ours) : medianRatio(ours, values)
    return [name, figure(median(values)), name === ourName ? '' : `${lead.toFixed(2)}x`]
  })
  printTable(title, ['', unit, `${ourName}'s lead`], rows)
}

/** Controls, which a terminal obeys, and marks that reorder or hide the text around them. */
const UNPRINTABLE = /[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]/gu

/** Writes what is not printable as `\u001b`, which is also how JSON may write it. */
export function printable(text: string): string {
  return text.replace(UNPRINTABLE, (character) => {
    const units = character.split('').map((it) => it.charCodeAt(0).toString(16).padStart(4, '0'))
    return `\\u${units.join('\\u')}`
  })
}

/** Prints lines that may hold anyone's text. */
export function printLines(lines: readonly string[]): void {
  console.log(lines.map(printable).join('\n'))
}

export function printJson(value: unknown): void {
  printLines(JSON.stringify(value, null, 2).split('\n'))
}

export function count(value: number): string {
  return value.toLocaleString('en-US')
}

/** Lines up rows. A column that has a number is set to the right. */
export function table(rows: readonly (readonly (string | number)[])[]): string[] {
  const cells = rows.map((row) => row.map((it) => (typeof it === 'number' ? count(it) : it)))
  const columns = (rows[0] ?? []).map((_, index) => ({
    width: cells.reduce((widest, row) => Math.max(widest, row[index]?.length ?? 0), 0),
    isNumeric: rows.some((row) => typeof row[index] === 'number'),
  }))
  return cells.map((row) => {
    const padded = columns.map(({ width, isNumeric }, index) => {
      const cell = row[index] ?? ''
      return isNumeric ? cell.padStart(width) : cell.padEnd(width)
    })
    return padded.join('  ').trimEnd()
  })
}

export function indented(lines: readonly string[]): string[] {
  return lines.map((line) => `  ${line}`)
}

// Environment variables in a file. They are filled in after parsing, so that a value which holds
// a colon, a bracket or a line break is still one value.

export type Environment = Readonly<Record<string, string | undefined>>

/** `${NAME}`, `${NAME:-default}`, or either behind a second `$`, which keeps it as it is written. */
const REFERENCE = /\$(\$?)\{([A-Za-z_]\w*)(?::-([^}\r\n]{0,4096}))?\}/g
const BARE_REFERENCE = /^\$([A-Z_][A-Z\d_]*)$/
/** Characters for private use, which mean nothing to YAML. Braces would, inside `{ }` or `[ ]`. */
const PLACEHOLDER = /\uE000(\d+)\uE001/g
const NUMBER_OR_FLAG = /^(?:true|false|0|[1-9]\d{0,14})$/

export class MissingVariable extends Error {
  constructor(name: string) {
    super(`the environment variable ${name} is not set`)
  }
}

export class Variables {
  /** The text with a placeholder for each reference, and the same lines. */
  readonly maskedText: string
  private readonly fillers: (() => string)[] = []

  constructor(
    text: string,
    private readonly environment: Environment,
  ) {
    this.maskedText = text.replace(REFERENCE, (written, isEscaped, name, fallback) => {
      this.fillers.push(() => (isEscaped ? written.slice(1) : this.valueOf(name, fallback)))
      return `\uE000${this.fillers.length - 1}\uE001`
    })
  }

  /** Without quotes, a value that comes out as a whole number, `true` or `false` is one. */
  fill(masked: string, isQuoted: boolean): string | number | boolean {
    const bare = isQuoted ? undefined : BARE_REFERENCE.exec(masked)?.[1]
    const value =
      bare === undefined
        ? masked.replace(PLACEHOLDER, (text, index) => this.fillers[index]?.() ?? text)
        : this.valueOf(bare, undefined)
    return !isQuoted && NUMBER_OR_FLAG.test(value) ? JSON.parse(value) : value
  }

  private valueOf(name: string, fallback: string | undefined): string {
    const value = this.environment[name]
    if (fallback !== undefined) return value || fallback
    if (typeof value !== 'string') throw new MissingVariable(name)
    return value
  }
}

// Checks for what users pass in. Code and policy files share them, so both get the same errors.

/** Where an option sits, such as `['rules', 2, 'limits']`. A policy file turns it into a line. */
export type OptionPath = readonly (string | number)[]

export class ConfigError extends TypeError {
  override readonly name = 'ConfigError'

  constructor(
    readonly path: OptionPath,
    readonly problem: string,
  ) {
    super(`${formatPath(path)}: ${problem}`)
  }
}

function formatPath(path: OptionPath): string {
  const steps = path.map((step) => (typeof step === 'number' ? `[${step}]` : `.${step}`))
  return steps.join('').replace(/^\./, '') || 'options'
}

const LONGEST_QUOTE = 60

function describe(value: unknown): string {
  if (value === undefined) return 'nothing'
  if (typeof value === 'function') return 'a function'
  if (Array.isArray(value)) return value.length === 0 ? 'an empty list' : 'a list'
  if (typeof value === 'object' && value !== null) return 'an object'
  if (typeof value !== 'string') return String(value)
  return JSON.stringify(value.length > LONGEST_QUOTE ? `${value.slice(0, LONGEST_QUOTE)}…` : value)
}

export function invalid(path: OptionPath, expected: string, given: unknown): ConfigError {
  return new ConfigError(path, `expected ${expected}, got ${describe(given)}`)
}

/** Runs `read`, and places any `ConfigError` that it throws under `path`. */
export function within<T>(path: OptionPath, read: () => T): T {
  try {
    return read()
  } catch (error) {
    if (error instanceof ConfigError) throw new ConfigError([...path, ...error.path], error.problem)
    throw error
  }
}

export function isRecord(value: unknown): value is Record<string, unknown> {
  return typeof value === 'object' && value !== null && !Array.isArray(value)
}

/** Requires an object that has no options but the `known` ones. */
export function checkOptions(value: unknown, known: readonly string[], path: OptionPath): void {
  if (!isRecord(value)) throw invalid(path, 'an object', value)
  for (const name in value) {
    if (!known.includes(name) && value[name] !== undefined) {
      throw new ConfigError([...path, name], `unknown option; expected one of ${known.join(', ')}`)
    }
  }
}

/** The largest limit or cost. Arithmetic is exact up to here. */
export const MAX_UNITS = 1e12

export function wholeNumber(value: unknown, path: OptionPath, min = 0, max = MAX_UNITS): number {
  if (typeof value === 'number' && Number.isInteger(value) && value >= min && value <= max) {
    return value
  }
  throw invalid(path, `a whole number from ${min} to ${max}`, value)
}

export function text(value: unknown, path: OptionPath): string {
  if (typeof value === 'string' && value.trim() !== '') return value
  throw invalid(path, 'some text', value)
}

export function flag(value: unknown, path: OptionPath): boolean {
  if (value === undefined || typeof value === 'boolean') return value === true
  throw invalid(path, 'true or false', value)
}

export function callback<F>(value: F | undefined, path: OptionPath): F | undefined {
  if (value === undefined || typeof value === 'function') return value
  throw invalid(path, 'a function', value)
}

function spelling(word: string): string {
  return word.toLowerCase().replace(/[\s_-]/g, '')
}

/** Picks one of `choices`, whatever the letter case and the spaces, dashes or underscores. */
export function oneOf<T extends string>(
  value: unknown,
  choices: readonly T[],
  path: OptionPath,
): T {
  const wanted = typeof value === 'string' ? spelling(value) : undefined
  const choice = choices.find((it) => spelling(it) === wanted)
  if (choice === undefined) throw invalid(path, `one of ${choices.join(', ')}`, value)
  return choice
}

/** Reads an option that takes one item or a list of them. */
export function oneOrMany<T, U>(
  value: T | readonly T[] | undefined,
  path: OptionPath,
  read: (item: T, path: OptionPath) => U,
): U[] {
  if (value === undefined) return []
  if (!Array.isArray(value)) return [read(value as T, path)]
  return value.map((item: T, index) => read(item, [...path, index]))
}

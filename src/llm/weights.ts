import { checkOptions, invalid, isRecord, MAX_UNITS, type OptionPath } from '../support/options.js'
import type { Tokens } from './usage.js'

/** What one token costs, in the units of the budget. */
export interface Weight {
  input: number
  output: number
}

const EVEN: Weight = { input: 1, output: 1 }

function parseRate(value: unknown, path: OptionPath): number {
  if (typeof value === 'number' && value >= 0 && value <= MAX_UNITS) return value
  throw invalid(path, `a number from 0 to ${MAX_UNITS}`, value)
}

function parseWeight(value: unknown, path: OptionPath): Weight {
  if (!isRecord(value)) return { input: parseRate(value, path), output: parseRate(value, path) }
  checkOptions(value, ['input', 'output'], path)
  return {
    input: parseRate(value.input, [...path, 'input']),
    output: parseRate(value.output, [...path, 'output']),
  }
}

/** Rounded up, though not for a float's error: 30 tokens at 0.1 cost 3. */
export function priceOf({ input, output }: Tokens, weight: Weight): number {
  const exact = input * weight.input + output * weight.output
  return Math.min(MAX_UNITS, Math.ceil(Number(exact.toPrecision(15))))
}

export class Weights {
  /** Longest name first, so that the closest pattern wins. */
  private readonly listed: { name: string; isPrefix: boolean; weight: Weight }[]
  /** A model that is not listed must not be a cheap way round the list. */
  private readonly dearest: Weight

  constructor(given: unknown = { '*': EVEN }) {
    if (!isRecord(given) || Object.keys(given).length === 0) {
      throw invalid(['weights'], 'a weight for each model', given)
    }
    this.listed = Object.entries(given).map(([model, weight]) => {
      const name = model.toLowerCase().replace(/\*$/, '')
      if (name.includes('*')) throw invalid(['weights'], 'a model, with * only at its end', model)
      const isPrefix = model.endsWith('*')
      return { name, isPrefix, weight: parseWeight(weight, ['weights', model]) }
    })
    this.listed.sort((a, b) => b.name.length - a.name.length || +a.isPrefix - +b.isPrefix)
    this.dearest = {
      input: Math.max(...this.listed.map(({ weight }) => weight.input)),
      output: Math.max(...this.listed.map(({ weight }) => weight.output)),
    }
  }

  of(model = ''): Weight {
    const wanted = model.toLowerCase()
    const found = this.listed.find(({ name, isPrefix }) =>
      isPrefix ? wanted.startsWith(name) : wanted === name,
    )
    return found?.weight ?? this.dearest
  }
}

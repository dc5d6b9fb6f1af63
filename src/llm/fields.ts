import { isRecord } from '../support/options.js'
import type { Json } from './json-text.js'
import { badRequest } from './refusal.js'

/** Some backends ignore letter case in names, and Google's take them with or without underscores. */
const fold = (name: string): string => name.toLowerCase().toUpperCase().replaceAll('_', '')

/** The members of a request that decide its cost, read so that no backend can read them otherwise. */
export class Fields {
  private readonly spellings = new Map<string, string[]>()

  constructor(private readonly members: Json) {
    for (const name of Object.keys(members)) {
      const folded = fold(name)
      const known = this.spellings.get(folded)
      if (known === undefined) this.spellings.set(folded, [name])
      else known.push(name)
    }
  }

  /** How the request spells a member: as `name`, unless it uses the accepted `alias`. */
  spelling(name: string, alias?: string): string {
    const [given = name, second] = this.spellings.get(fold(name)) ?? []
    if (second !== undefined) throw badRequest(`"${name}" is given twice.`)
    if (given !== name && given !== alias) throw badRequest(`"${name}" must be spelled just so.`)
    return given
  }

  /** A member that is `null` counts as missing. */
  get(name: string, alias?: string): unknown {
    return this.members[this.spelling(name, alias)] ?? undefined
  }

  /** Backends read 0, -1 or "5000" in their own ways, some as no limit at all. */
  count(name: string, alias?: string, least = 1): number | undefined {
    const value = this.get(name, alias)
    if (value === undefined) return undefined
    if (typeof value === 'number' && Number.isInteger(value) && value >= least) return value
    throw badRequest(`"${name}" must be a whole number from ${least}.`)
  }

  object(name: string, alias?: string): Fields {
    const value = this.get(name, alias) ?? {}
    if (!isRecord(value)) throw badRequest(`"${name}" must be an object.`)
    return new Fields(value)
  }
}

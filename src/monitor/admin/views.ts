// What the admin API sends. The dashboard and the commands read it, so this file imports nothing.

/** Counts for each of the last 300 seconds, oldest first. */
export interface Series {
  allowed: number[]
  refused: number[]
  wouldRefuse: number[]
}

export interface RuleView {
  name: string
  isShadow: boolean
  series: Series
}

export interface OffenderView {
  /** A label, which the API also accepts as a caller. */
  caller: string
  rule: string
  isShadow: boolean
  refusals: number
}

export interface SubnetView {
  subnet: string
  refusals: number
}

export interface StoreView {
  isShared: boolean
  /** How long the present outage has lasted, if there is one. */
  downMs: number | undefined
  outages: number
  roundTripMs: number | undefined
  overflows: number
}

export interface Overview {
  instance: string
  now: number
  requests: Series
  /** The busiest of those that have had traffic. */
  rules: RuleView[]
  offenders: OffenderView[]
  subnets: SubnetView[]
  store: StoreView
  firewalls: { name: string; blocks: number; problem: string | undefined }[]
}

export interface MarkView {
  kind: 'block' | 'ban' | 'exempt'
  caller: string
  /** Missing when the mark holds for every rule. */
  rule: string | undefined
  remainingMs: number
}

export interface MarkList {
  total: number
  /** Operators' marks and subnet blocks come before bans. */
  marks: (MarkView & { id: string })[]
}

export interface LimitView {
  rule: string
  plan: string | undefined
  name: string
  limit: number
  used: number
  remaining: number
  resetMs: number
}

/** The answer to a look-up, and to every action on a caller. */
export interface CallerView {
  caller: string
  limits: LimitView[]
  marks: MarkView[]
}

export const ADMIN_PORT = 9429

export const ACTIONS = ['usage', 'reset', 'block', 'unblock', 'exempt'] as const

export type Action = (typeof ACTIONS)[number]

export interface Order {
  /** An address, a subnet, parts such as `user:42`, a limiter's key, or an offender's label. */
  caller: string
  /** Default: every rule. */
  rule?: string | undefined
  /** Whose numbers to show. Default: an offender's own plan, else the default one. */
  plan?: string | undefined
  /** For `block` and `exempt`. */
  for?: string | number | undefined
}

export const MARK_WORDS: Record<MarkView['kind'], string> = {
  block: 'blocked',
  ban: 'banned',
  exempt: 'exempt',
}

const UNITS = [
  ['d', 86_400_000],
  ['h', 3_600_000],
  ['min', 60_000],
] as const

/** A duration for people to read, such as `15 min`. */
export function roughly(ms: number): string {
  const [unit, size] = UNITS.find(([, length]) => ms >= 1.5 * length) ?? ['s', 1000]
  return `${Math.round(ms / size)} ${unit}`
}

/** Where a caller stands after an action, in a sentence. */
export function describeCaller({ caller, marks }: CallerView, action: Action): string {
  const states = marks.map((mark) => {
    const scope = mark.rule === undefined ? '' : ` in ${mark.rule}`
    const cause = mark.caller === caller ? '' : ` as ${mark.caller}`
    return `${MARK_WORDS[mark.kind]}${scope}${cause} for ${roughly(mark.remainingMs)}`
  })
  const done = action === 'reset' ? 'was reset and ' : ''
  return `${caller} ${done}is ${states.join(', and ') || 'not blocked'}.`
}

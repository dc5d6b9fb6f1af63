/** What one origin, which is one start of one node, has ever charged and refunded in one window. */
export interface Total {
  /** The keyed fingerprint of the counter and its subject. */
  readonly high: number
  readonly low: number
  /** When the window ends, which names it on every node. */
  readonly end: number
  /** When it stops counting: a sliding window is carried through the next. */
  readonly expiresAt: number
  /** Tells a node that has never seen the limit whether the key is exhausted. */
  readonly limit: number
  readonly origin: number
  readonly charged: number
  readonly refunded: number
}

const FIELDS = 3

/** One window of one key, across the fleet. Totals only grow, so merging keeps the larger. */
export class Count {
  /** Charged less refunded. Negative if a refund is heard of before its charge. */
  used = 0
  charged = 0
  refunded = 0
  /** When this node last changed it, so that a clock stepping back refills nothing. */
  changedAt = 0
  isUnsent = false
  /** Another window of this key, or of one that shares its bucket. */
  next: Count | undefined = undefined
  /** The origin, charged and refunded of each other origin. Flat, to save an object for each. */
  private others: number[] | undefined = undefined

  constructor(
    readonly high: number,
    readonly low: number,
    readonly end: number,
    readonly expiresAt: number,
    public limit: number,
  ) {}

  /** How many totals it holds, counting this node's own. */
  get size(): number {
    return 1 + (this.others?.length ?? 0) / FIELDS
  }

  merge({ origin, charged, refunded }: Total): void {
    let others = this.others ?? []
    let index = 0
    while (index < others.length && others[index] !== origin) index += FIELDS
    // Unlike `push`, this leaves no spare room.
    if (index === others.length) others = others.concat(origin, 0, 0)
    this.others = others
    this.used += raise(others, index + 1, charged) - raise(others, index + 2, refunded)
  }

  ownTotal(origin: number): Total {
    return this.totalOf(origin, this.charged, this.refunded)
  }

  allTotals(ownOrigin: number): Total[] {
    const totals = this.charged + this.refunded > 0 ? [this.ownTotal(ownOrigin)] : []
    const others = this.others ?? []
    for (let index = 0; index < others.length; index += FIELDS) {
      totals.push(
        this.totalOf(...(others.slice(index, index + FIELDS) as [number, number, number])),
      )
    }
    return totals
  }

  private totalOf(origin: number, charged: number, refunded: number): Total {
    const { high, low, end, expiresAt, limit } = this
    return { high, low, end, expiresAt, limit, origin, charged, refunded }
  }
}

/** Raises an entry to `value`, and returns by how much it rose. */
function raise(values: number[], index: number, value: number): number {
  const rise = Math.max(0, value - (values[index] as number))
  values[index] = (values[index] as number) + rise
  return rise
}

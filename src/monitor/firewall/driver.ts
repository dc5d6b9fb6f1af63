import type { Store } from '../../stores/store.js'

export interface Block {
  /** In CIDR form: an IPv4 /32 or /24, or an IPv6 /56 or /48. */
  readonly range: string
  readonly remainingMs: number
}

export interface FirewallDriver {
  readonly name: string
  /**
   * Makes the firewall hold these blocks and no others of Headgate's. It is called again later if
   * it rejects, and never twice at once. `store` is shared with the other instances, if any are.
   */
  apply(blocks: readonly Block[], store: Store): Promise<void>
}

/** What a callback receives, and the body of a webhook. */
export interface Alert {
  /** A caller keeps being refused, a quota is nearly spent, a subnet spikes, or the store is down. */
  kind: 'caller' | 'quota' | 'subnet' | 'store'
  /** Only a `store` alert is ever resolved. */
  status: 'firing' | 'resolved'
  message: string
  rule?: string
  limit?: string
  /** An address or a subnet as it is, and any other caller as a keyed hash. */
  caller?: string
  /** The host name of the instance that sent it. */
  instance: string
  /** In RFC 3339. */
  at: string
}

/** Accents, and characters that take no room: databases often compare without them. */
const IGNORED = /[\u0300-\u036f]|\p{Cc}|\p{Default_Ignorable_Code_Point}/gu

/** One spelling for all those that a site may take as the same account. */
export function normalizeAccount(account: string): string {
  // By way of upper case, so that ß is ss.
  const folded = account.normalize('NFKD').toLowerCase().toUpperCase().toLowerCase()
  return folded.replace(IGNORED, '').trim().normalize()
}

/** An account as logs show it. */
export function labelOfAccount(digest: string): string {
  return `#${digest.slice(0, 10)}`
}

import fs from 'node:fs'

const POLL_MS = 200

/** Changes when a file is written or replaced, or when a link on the way to it is swapped. */
export function versionOf(file: string): string {
  try {
    const { ino, size, mtimeNs, ctimeNs } = fs.statSync(file, { bigint: true })
    return `${ino} ${size} ${mtimeNs} ${ctimeNs}`
  } catch {
    return 'unreadable'
  }
}

/** Files, and the version that each had just before it was read. */
export type Versions = Map<string, string>

/**
 * Calls `onChange` when a file differs from the version that was read, and has then stayed the
 * same for one poll, so that half of a save is not taken for the whole. Polling works where events
 * do not: through swapped links, and on mounted volumes. Returns a function that stops it.
 */
export function watchFiles(read: () => Versions, onChange: () => void): () => void {
  let previous = ''
  const timer = setInterval(() => {
    const current = [...read().keys()].map(versionOf).join()
    const isSettled = current === previous
    previous = current
    if (isSettled && current !== [...read().values()].join()) onChange()
  }, POLL_MS)
  return () => clearInterval(timer)
}

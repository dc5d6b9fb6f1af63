import { Lock } from './lock.js'
import { OWNER_ONLY, system, unless } from './system.js'

const DRAFT_SUFFIX = /^\.[\da-f-]{36}\.tmp$/

/** A private file that one process holds, and only ever replaces whole. */
export class LockedFile {
  readonly path: string
  private readonly lock: Lock
  /** The file that `replace` is writing. */
  private draft: string | undefined

  constructor(given: string) {
    const { fs, path } = system()
    fs.mkdirSync(path.dirname(given), { recursive: true, mode: 0o700 })
    this.path = unless('ENOENT', () => fs.realpathSync(given)) ?? path.resolve(given)
    const stats = fs.statSync(this.path, { throwIfNoEntry: false })
    if (stats?.isFile() === false) throw new Error('it is not a plain file')
    this.lock = new Lock(`${this.path}.lock`)

    // A process that is killed while it writes leaves its draft behind.
    const { dir, base } = path.parse(this.path)
    for (const name of fs.readdirSync(dir)) {
      const isDraft = name.startsWith(base) && DRAFT_SUFFIX.test(name.slice(base.length))
      if (isDraft) fs.rmSync(path.join(dir, name), { force: true })
    }
  }

  /** Gives `parse` the file piece by piece. Returns nothing if there is no file yet. */
  read<T>(parse: (next: (length: number) => Uint8Array) => T): T | undefined {
    const { fs } = system()
    const file = unless('ENOENT', () => fs.openSync(this.path, 'r'))
    if (file === undefined) return undefined
    try {
      let left = fs.fstatSync(file).size
      return parse((length) => {
        const bytes = new Uint8Array(Math.min(length, left))
        left -= bytes.length
        return bytes.subarray(0, fs.readSync(file, bytes))
      })
    } finally {
      fs.closeSync(file)
    }
  }

  /** Returns the file's new name. */
  setAside(): string {
    const name = `${this.path}.unreadable-${Date.now()}`
    system().fs.renameSync(this.path, name)
    return name
  }

  /** Lets other work run between pieces. Resolves to the size. One call at a time. */
  async replace(pieces: Iterable<Uint8Array>): Promise<number> {
    const { promises } = system().fs
    this.lock.confirm()
    const draft = this.draftName()
    this.draft = draft
    const file = await promises.open(draft, 'wx', OWNER_ONLY)
    try {
      for (const piece of pieces) await file.writeFile(piece)
      await file.sync()
      const { size } = await file.stat()
      await file.close()
      if (this.draft !== draft) return 0
      this.lock.confirm()
      await promises.rename(draft, this.path)
      return size
    } finally {
      await file.close()
      await promises.rm(draft, { force: true })
    }
  }

  /** For a process that is about to exit. A `replace` that is under way comes to nothing. */
  replaceNow(pieces: Iterable<Uint8Array>): void {
    const { fs } = system()
    if (this.draft !== undefined) fs.rmSync(this.draft, { force: true })
    this.draft = undefined
    const draft = this.draftName()
    const file = fs.openSync(draft, 'wx', OWNER_ONLY)
    try {
      try {
        for (const piece of pieces) fs.writeFileSync(file, piece)
        fs.fsyncSync(file)
      } finally {
        fs.closeSync(file)
      }
      this.lock.confirm()
      fs.renameSync(draft, this.path)
    } finally {
      fs.rmSync(draft, { force: true })
    }
  }

  release(): void {
    this.lock.release()
  }

  private draftName(): string {
    return `${this.path}.${crypto.randomUUID()}.tmp`
  }
}

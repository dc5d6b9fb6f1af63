import { SECOND } from '../../../support/duration.js'
import { OWNER_ONLY, system, unless } from './system.js'

const BEAT_MS = SECOND / 2
/** A holder that has not touched its lock for this long is gone. */
const SILENCE_MS = 4 * SECOND
const POLL_MS = 50

// A global, so that the ES module and CommonJS copies of the package see each other's locks.
const HELD = Symbol.for('headgate.heldLocks')

function heldHere(): Set<string> {
  const holder = globalThis as { [HELD]?: Set<string> }
  holder[HELD] ??= new Set()
  return holder[HELD]
}

/** Where a process id has its meaning: a host, and on Linux a container. */
function place(): string {
  const { fs, os } = system()
  return `${os.hostname()}/${unless('ENOENT', () => fs.readlinkSync('/proc/self/ns/pid')) ?? ''}`
}

function hasExited(pid: number): boolean {
  try {
    system().process.kill(pid, 0)
    return false
  } catch (error) {
    return (error as { code?: string }).code === 'ESRCH'
  }
}

/**
 * A lock file that its holder keeps touching. A process id alone cannot show that a holder lives:
 * ids are reused, and containers that share a volume each have their own.
 */
export class Lock {
  private readonly text = `${system().process.pid}\n${place()}\n${crypto.randomUUID()}\n`
  private readonly beat: ReturnType<typeof setInterval>

  /** Throws if another store holds the lock. Finding out may block for `SILENCE_MS`. */
  constructor(private readonly path: string) {
    while (!this.create()) {
      const holder = this.read() ?? ''
      if (this.isAlive(holder)) throw new Error(`process ${holder.split('\n')[0]} is using it`)
      if ((this.read() ?? '') === holder) system().fs.rmSync(path, { force: true })
    }
    heldHere().add(this.text)
    const { fs } = system()
    // A failure needs no report here, because each save checks the lock.
    this.beat = setInterval(() => fs.utimes(path, new Date(), new Date(), () => {}), BEAT_MS)
    this.beat.unref()
  }

  /** Throws if the lock was taken over, as happens while its holder is frozen. */
  confirm(): void {
    if (this.read() === this.text || this.create()) return
    clearInterval(this.beat)
    throw new Error('another process has taken it over')
  }

  release(): void {
    clearInterval(this.beat)
    heldHere().delete(this.text)
    if (this.read() === this.text) system().fs.rmSync(this.path, { force: true })
  }

  private create(): boolean {
    const write = (): true => {
      system().fs.writeFileSync(this.path, this.text, { flag: 'wx', mode: OWNER_ONLY })
      return true
    }
    return unless('EEXIST', write) ?? false
  }

  private read(): string | undefined {
    return unless('ENOENT', () => system().fs.readFileSync(this.path, 'utf8'))
  }

  private touchedAt(): number | undefined {
    return unless('ENOENT', () => system().fs.statSync(this.path).mtimeMs)
  }

  private isAlive(holder: string): boolean {
    if (heldHere().has(holder)) return true
    const [pid, where] = holder.split('\n')
    if (where === place() && hasExited(Number(pid))) return false

    const first = this.touchedAt()
    const silentMs = Math.max(0, Date.now() - (first ?? 0))
    const sleeper = new Int32Array(new SharedArrayBuffer(4))
    for (let waited = silentMs; waited < SILENCE_MS; waited += POLL_MS) {
      Atomics.wait(sleeper, 0, 0, POLL_MS)
      const latest = this.touchedAt()
      if (latest !== first) return latest !== undefined
    }
    return false
  }
}

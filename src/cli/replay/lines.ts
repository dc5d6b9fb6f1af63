import { pipeline, Readable } from 'node:stream'
import zlib from 'node:zlib'

export const LONGEST_LINE_BYTES = 128 * 1024
export const CHUNK_BYTES = 128 * 1024

const NEWLINE = 0x0a
const GZIP_FIRST_BYTE = 0x1f

/** The bytes of a log, unzipped if they are gzip. An archive that is cut short gives what it has. */
export async function* unzipped(chunks: AsyncGenerator<Buffer>): AsyncGenerator<Buffer> {
  const first = await chunks.next()
  if (first.done) return
  async function* whole(): AsyncGenerator<Buffer> {
    try {
      yield first.value
      yield* chunks
    } finally {
      await chunks.return(undefined)
    }
  }
  if (first.value[0] !== GZIP_FIRST_BYTE) return yield* whole()
  const options = { chunkSize: CHUNK_BYTES, finishFlush: zlib.constants.Z_SYNC_FLUSH }
  // An error destroys the last stream, so the reader gets it.
  yield* pipeline(Readable.from(whole()), zlib.createGunzip(options), () => {})
}

export interface LineListener {
  line(text: string): void
  /** A line over `LONGEST_LINE_BYTES`, of which only the start was kept. */
  longLine(start: string): void
}

/**
 * Cuts chunks into lines. Each is decoded on its own, because a piece of a larger string would
 * keep all of that string in memory.
 */
export class LineSplitter {
  private rest: Buffer = Buffer.alloc(0)

  constructor(private readonly listener: LineListener) {}

  private get isInsideLine(): boolean {
    return this.rest.length > 0
  }

  write(chunk: Buffer): void {
    let start = 0
    for (let end = chunk.indexOf(NEWLINE); end !== -1; end = chunk.indexOf(NEWLINE, start)) {
      if (this.isInsideLine) {
        this.keep(chunk.subarray(start, end))
        this.end()
      } else {
        this.emit(chunk, start, end)
      }
      start = end + 1
    }
    this.keep(chunk.subarray(start))
  }

  end(): void {
    if (this.isInsideLine) this.emit(this.rest, 0, this.rest.length)
    this.rest = Buffer.alloc(0)
  }

  private keep(bytes: Buffer): void {
    if (this.rest.length <= LONGEST_LINE_BYTES) this.rest = Buffer.concat([this.rest, bytes])
  }

  private emit(bytes: Buffer, start: number, end: number): void {
    const text = bytes.toString('utf8', start, end)
    if (end - start > LONGEST_LINE_BYTES) this.listener.longLine(text)
    else this.listener.line(text)
  }
}

import { pipeline, Readable } from 'node:stream'
import { StringDecoder } from 'node:string_decoder'
import zlib from 'node:zlib'

export const LONGEST_LINE = 128 * 1024
export const CHUNK_BYTES = 512 * 1024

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

/**
 * Cuts chunks into lines. Of a line over `LONGEST_LINE`, only enough is kept to show that it is.
 * Lines are views of a chunk's text, so whatever is kept for long must be `copied`.
 */
export class LineSplitter {
  private readonly decoder = new StringDecoder()
  private rest = ''
  private isAfterReturn = false

  write(chunk: Buffer): string[] {
    const decoded = this.decoder.write(chunk)
    // A chunk may end inside a CRLF.
    const text = this.isAfterReturn && decoded[0] === '\n' ? decoded.slice(1) : decoded
    this.isAfterReturn = decoded.endsWith('\r')
    const lines = text.split(text.includes('\r') ? /\r\n?|\n/ : '\n')
    lines[0] = this.rest.length > LONGEST_LINE ? this.rest : this.rest + lines[0]
    this.rest = lines.pop() as string
    return lines
  }

  end(): string {
    return this.rest + this.decoder.end()
  }
}

export function copied(text: string): string {
  return Buffer.from(text).toString()
}

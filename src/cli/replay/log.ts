import fs from 'node:fs'
import type { Entry, Skip } from './entry.js'
import { CHUNK_BYTES, type LineListener, LineSplitter, unzipped } from './lines.js'
import { parseLine } from './parse-line.js'

export interface SkippedLine {
  readonly log: string
  readonly line: number
  readonly reason: Skip
  readonly text: string
}

/** Hears of what reading finds besides entries. */
export interface LogListener {
  skipped(line: SkippedLine): void
  /** Bytes as they are stored, so before any unzipping. */
  advanced(bytes: number): void
}

/** A log could not be read. */
export class LogError extends Error {
  override readonly name = 'LogError'
}

export const STANDARD_INPUT = '-'
const SMALLEST_BATCH = 256

/** One access log: a file, a pipe or standard input. */
export class Log {
  readonly name: string
  /** Undefined for a pipe, which can be read only once. */
  readonly size: number | undefined

  constructor(private readonly path: string) {
    this.name = path === STANDARD_INPUT ? 'standard input' : path
    try {
      const stats = path === STANDARD_INPUT ? undefined : fs.statSync(path)
      this.size = stats?.isFile() ? stats.size : undefined
    } catch (cause) {
      throw this.unreadable(cause)
    }
  }

  /** The entries in the log's own order, some hundreds at a time. No batch is empty. */
  async *batches(listener?: LogListener): AsyncGenerator<Entry[]> {
    const parser = new BatchParser(this.name, listener)
    const splitter = new LineSplitter(parser)
    try {
      for await (const chunk of unzipped(this.stored(listener))) {
        splitter.write(chunk)
        if (parser.entries.length >= SMALLEST_BATCH) yield parser.entries.splice(0)
      }
    } catch (cause) {
      throw this.unreadable(cause)
    }
    splitter.end()
    if (parser.entries.length > 0) yield parser.entries
  }

  private async *stored(listener?: LogListener): AsyncGenerator<Buffer> {
    const stream =
      this.path === STANDARD_INPUT
        ? process.stdin
        : fs.createReadStream(this.path, { highWaterMark: CHUNK_BYTES })
    for await (const chunk of stream) {
      listener?.advanced(chunk.length)
      yield chunk
    }
  }

  private unreadable(cause: unknown): LogError {
    return new LogError(`cannot read ${this.name}: ${(cause as Error).message}`, { cause })
  }
}

class BatchParser implements LineListener {
  readonly entries: Entry[] = []
  private lineNumber = 0

  constructor(
    private readonly log: string,
    private readonly listener: LogListener | undefined,
  ) {}

  line(untrimmed: string): void {
    this.lineNumber += 1
    const text = untrimmed.trim()
    if (text === '') return
    const parsed = parseLine(text)
    if (typeof parsed === 'string') this.skip(parsed, text)
    else this.entries.push(parsed)
  }

  longLine(start: string): void {
    this.lineNumber += 1
    this.skip('too long', start)
  }

  private skip(reason: Skip, text: string): void {
    this.listener?.skipped({ log: this.log, line: this.lineNumber, reason, text })
  }
}

import fs from 'node:fs'
import type { Entry, Skip } from './entry.js'
import { usualLineTime } from './formats/combined.js'
import { CHUNK_BYTES, LineSplitter, LONGEST_LINE, unzipped } from './lines.js'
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

/**
 * Usable lines, and the time of each. Where the time was cheap to find, a line stays text until its
 * turn: holding it parsed would keep the garbage collector busy.
 */
export interface Batch {
  readonly times: number[]
  readonly lines: (Entry | string)[]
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

  /** The lines in the log's own order, some hundreds at a time. No batch is empty. */
  async *batches(listener?: LogListener): AsyncGenerator<Batch> {
    const parser = new BatchParser(this.name, listener)
    const splitter = new LineSplitter()
    try {
      for await (const chunk of unzipped(this.stored(listener))) {
        for (const line of splitter.write(chunk)) parser.line(line)
        if (parser.batch.lines.length >= SMALLEST_BATCH) yield parser.take()
      }
    } catch (cause) {
      throw this.unreadable(cause)
    }
    parser.line(splitter.end())
    if (parser.batch.lines.length > 0) yield parser.take()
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

class BatchParser {
  batch: Batch = { times: [], lines: [] }
  private lineNumber = 0

  constructor(
    private readonly log: string,
    private readonly listener: LogListener | undefined,
  ) {}

  line(untrimmed: string): void {
    this.lineNumber += 1
    const text = untrimmed.trim()
    if (text === '') return
    const isTooLong = untrimmed.length > LONGEST_LINE
    const time = isTooLong ? undefined : usualLineTime(text)
    if (time !== undefined) {
      this.keep(time, text)
      return
    }
    const parsed = isTooLong ? 'too long' : parseLine(text)
    if (typeof parsed === 'string') this.skip(parsed, text)
    else this.keep(parsed.time, parsed)
  }

  take(): Batch {
    const { batch } = this
    this.batch = { times: [], lines: [] }
    return batch
  }

  private keep(time: number, line: Entry | string): void {
    this.batch.times.push(time)
    this.batch.lines.push(line)
  }

  private skip(reason: Skip, text: string): void {
    this.listener?.skipped({ log: this.log, line: this.lineNumber, reason, text })
  }
}

import type { Entry, Skip } from './entry.js'
import { parseAws } from './formats/aws.js'
import { parseCombined } from './formats/combined.js'
import { fieldsOf, parseFields } from './formats/json.js'

/** Reads a trimmed line of any known format, so that one log may mix them. */
export function parseLine(line: string): Entry | Skip {
  if (line[0] !== '{') return parseAws(line) ?? parseCombined(line)
  const fields = fieldsOf(line)
  // Docker wraps each line of a container's output.
  return typeof fields.log === 'string' ? parseLine(fields.log.trim()) : parseFields(fields)
}

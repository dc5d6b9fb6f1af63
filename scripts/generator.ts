/** A module in `scripts/generate/` default-exports one of these, and the build runs it. */
export interface Generator {
  /** A `*.generated.ts` file, which git ignores. */
  output: string
  /** The files and folders that it is made from. It is made again when one of them changes. */
  inputs: string[]
  generate(): Promise<string>
}

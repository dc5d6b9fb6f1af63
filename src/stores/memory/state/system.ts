/** The parts of Node that a state file needs. */
export interface System {
  readonly fs: typeof import('node:fs')
  readonly os: typeof import('node:os')
  readonly path: typeof import('node:path')
  readonly zlib: typeof import('node:zlib')
  readonly process: NodeJS.Process
}

/** Loaded on demand and not imported, so that the package still bundles for edge runtimes. */
export function system(): System {
  const { process } = globalThis
  if (process?.getBuiltinModule === undefined) throw new Error('this runtime has no file system')
  return {
    fs: process.getBuiltinModule('fs'),
    os: process.getBuiltinModule('os'),
    path: process.getBuiltinModule('path'),
    zlib: process.getBuiltinModule('zlib'),
    process,
  }
}

export const OWNER_ONLY = 0o600

/** Runs `action`, and returns nothing if it fails with the system error `code`. */
export function unless<T>(code: string, action: () => T): T | undefined {
  try {
    return action()
  } catch (error) {
    if ((error as { code?: string }).code === code) return undefined
    throw error
  }
}

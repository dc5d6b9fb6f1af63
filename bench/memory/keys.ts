export const BATCH = 1000

/** An IPv4 address for each id, as a new flat string, which is what an HTTP parser hands over. */
export function freshKey(id: number): string {
  const bits = Math.imul(id + 1, 0x9e3779b1)
  const text = `${bits >>> 24}.${(bits >>> 16) & 255}.${(bits >>> 8) & 255}.${bits & 255}`
  return Buffer.from(text, 'latin1').toString('latin1')
}

export function batchOf(nextId: () => number): string[] {
  return Array.from({ length: BATCH }, () => freshKey(nextId()))
}

/** The heap and the buffers that are in use, after a full collection. */
export async function bytesInUse(): Promise<number> {
  for (let pass = 0; pass < 3; pass++) {
    globalThis.gc?.()
    await new Promise(setImmediate)
  }
  const { heapUsed, arrayBuffers } = process.memoryUsage()
  return heapUsed + arrayBuffers
}

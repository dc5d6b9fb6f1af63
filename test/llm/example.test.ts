import { fileURLToPath } from 'node:url'
import { expect, test } from 'vitest'
import { launch } from '../support/gateway.js'
import { redisForTest } from '../support/redis.js'

const MAIN = fileURLToPath(new URL('../../examples/llm/main.ts', import.meta.url))

test.each([1, 4])(
  '200 parallel streams from %i processes stay in the budget',
  async (processes) => {
    const REDIS_URL = processes === 1 ? undefined : (await redisForTest()).url
    const example = launch(process.execPath, ['--import', 'tsx', MAIN], { env: { REDIS_URL } })
    expect(await example.exited, example.output()).toBe(0)
    const result = JSON.parse(example.printed.stdout)
    expect(result).toMatchObject({ processes, charged: result.billed })
    expect(result.billed).toBeLessThanOrEqual(50_000)
    expect(result.billed).toBeGreaterThan(45_000)
    expect(result.refused).toBeGreaterThan(0)
  },
)

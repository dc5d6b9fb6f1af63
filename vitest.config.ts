import { defineConfig } from 'vitest/config'

export default defineConfig({
  test: {
    include: ['test/**/*.test.ts'],
    setupFiles: ['test/support/setup.ts'],
    // Generous, because tests start real servers. Nothing asserts on speed.
    testTimeout: 60_000,
    hookTimeout: 60_000,
    maxWorkers: 3,
    execArgv: ['--expose-gc'],
  },
})

import express from 'express'
import { onTestFinished, vi } from 'vitest'
import { send, serve } from '../support/net.js'

export const START = Date.UTC(2027, 0, 1, 0, 0, 7, 300)

/** Stops `Date` until the test ends, and the interval at which the original forgets its counts. */
export function stopTime() {
  vi.useFakeTimers({ toFake: ['Date', 'setInterval', 'clearInterval'], now: START })
  onTestFinished(() => void vi.useRealTimers())
  return (ms) => vi.setSystemTime(Date.now() + ms)
}

export function recordingLogger() {
  const codes: string[] = []
  const record = (error) => codes.push(error.code ?? error.message)
  return { codes, error: record, warn: record }
}

/** Serves `middleware` before a route that shows the limit's state, with the status in its query. */
export async function serveApp(middleware, { framework = express, trust = 'loopback' } = {}) {
  const app = framework().set('trust proxy', trust)
  app.use(middleware, (req, res) => {
    const info = req.rateLimit ?? req.quota
    res.status(Number(req.query.status ?? 200)).json({ ...info, current: info?.current })
  })
  app.use((error, _req, res, _next) => res.status(500).send(error.message))
  const base = await serve(app)
  return (path = '/', headers = {}, signal?) => send(base, path, { headers, signal })
}

export async function statusesOf(get, times, ...args) {
  const seen: number[] = []
  for (let i = 0; i < times; i++) seen.push((await get(...args)).status)
  return seen
}

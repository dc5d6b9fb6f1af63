// The fields of a policy file that belong to the gateway. The rest are a policy's options.
import { z } from 'zod'
import { fields, listenField, urlField, waitField } from './file/fields.js'

const timeouts = fields({
  headers: waitField.prefault('30s'),
  request: waitField.prefault('15m'),
  stall: waitField.prefault('60s'),
  // Longer than a balancer's 60 s, so that the balancer is always the one to close.
  keepAlive: waitField.prefault('75s'),
  connect: waitField.prefault('5s'),
  upstream: waitField.prefault('60s'),
  upstreamIdle: waitField.prefault('5m'),
  // Shorter than the 30 s after which Kubernetes kills.
  drain: waitField.prefault('25s'),
})

export const settingsSchema = fields({
  listen: listenField.prefault('127.0.0.1:8080'),
  upstream: urlField
    .refine((it) => it.search === '' && it.hash === '', 'expected a URL without a query')
    .optional(),
  preserveHost: z.boolean().optional(),
  timeouts: timeouts.prefault({}),
})

export type Settings = z.output<typeof settingsSchema>

/** In milliseconds. */
export type Timeouts = Settings['timeouts']

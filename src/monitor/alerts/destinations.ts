import { MINUTE, SECOND } from '../../support/duration.js'
import { ConfigError, checkOptions, isRecord, type OptionPath } from '../../support/options.js'
import { type Endpoint, endpointOf, statusErrorOf } from '../endpoint.js'
import type { Alert } from './alert.js'

interface WithHeaders {
  headers?: Record<string, string>
}

export type DestinationOptions =
  | ((alert: Alert) => unknown)
  | ({ webhook: string } & WithHeaders)
  | { slack: string }
  /** The base URL, or that of `/api/v2/alerts`. */
  | ({ alertmanager: string } & WithHeaders)

export interface Destination {
  readonly name: string
  /** The least time between two alerts. */
  readonly pauseMs: number
  send(alert: Alert, signal: AbortSignal): unknown
}

const SERVICES = ['webhook', 'slack', 'alertmanager'] as const
const ALERTMANAGER_PATH = '/api/v2/alerts'
const ALERT_NAMES: Record<Alert['kind'], string> = {
  caller: 'HeadgateCallerRefused',
  quota: 'HeadgateQuotaNearlySpent',
  subnet: 'HeadgateSubnetSpike',
  store: 'HeadgateStoreDegraded',
}

async function post({ url, headers }: Endpoint, json: unknown, signal: AbortSignal): Promise<void> {
  const body = JSON.stringify(json)
  const response = await fetch(url, { method: 'POST', headers, body, signal, redirect: 'manual' })
  await response.body?.cancel()
  if (!response.ok) throw statusErrorOf(response)
}

function forSlack({ message }: Alert): object {
  const escaped = message.replaceAll('&', '&amp;').replaceAll('<', '&lt;').replaceAll('>', '&gt;')
  return { text: `Headgate: ${escaped}`, mrkdwn: false }
}

/** An alert that is not repeated ends by itself, a little after its repeat was due. */
function forAlertmanager(alert: Alert, repeatMs: number): object[] {
  const { kind, status, message, rule, limit, caller, instance, at } = alert
  const severity = kind === 'store' ? 'critical' : 'warning'
  const endsAt = status === 'resolved' ? at : new Date(Date.parse(at) + repeatMs + MINUTE)
  const labels = { alertname: ALERT_NAMES[kind], severity, instance, rule, limit, caller }
  return [{ labels, annotations: { summary: message }, startsAt: at, endsAt }]
}

export function destinationOf(
  given: DestinationOptions,
  path: OptionPath,
  repeatMs: number,
): Destination {
  if (typeof given === 'function') return { name: 'callback', pauseMs: 0, send: (it) => given(it) }
  const options: Record<string, unknown> = isRecord(given) ? given : {}
  const name = SERVICES.find((it) => it in options)
  if (name === undefined) {
    throw new ConfigError(path, `expected a function, or an object with ${SERVICES.join(' or ')}`)
  }
  checkOptions(options, name === 'slack' ? [name] : [name, 'headers'], path)
  const endpoint = endpointOf(options[name], [...path, name], options.headers)

  if (name === 'webhook') return { name, pauseMs: 0, send: (it, end) => post(endpoint, it, end) }
  if (name === 'slack') {
    return { name, pauseMs: SECOND, send: (it, end) => post(endpoint, forSlack(it), end) }
  }
  const url = new URL(endpoint.url)
  url.pathname = url.pathname.replace(/\/$/, '').replace(ALERTMANAGER_PATH, '') + ALERTMANAGER_PATH
  const api = { ...endpoint, url: url.href }
  return { name, pauseMs: 0, send: (it, end) => post(api, forAlertmanager(it, repeatMs), end) }
}

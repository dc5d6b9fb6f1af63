import { type Overview, roughly, type StoreView } from '../src/monitor/admin/views.js'
import { actOn } from './callers.js'
import { drawCharts, OUTCOMES } from './charts.js'
import {
  type Content,
  drawTable,
  element,
  figure,
  linkButton,
  setText,
  shadowTag,
  sum,
} from './dom.js'

const RATE_SECONDS = 10
const NO_REFUSALS = 'Nobody was refused in the last ten minutes.'

function drawStore({ isShared, downMs, outages, roundTripMs, overflows }: StoreView): void {
  const kind = isShared ? 'shared' : 'in this process'
  const details = [downMs === undefined ? kind : `for ${roughly(downMs)}`]
  if (downMs === undefined && roundTripMs !== undefined) details.push(`${figure(roundTripMs)} ms`)
  if (outages > 0) details.push(outages === 1 ? '1 outage' : `${outages} outages`)
  if (overflows > 0) details.push('has been full')
  setText('store', downMs === undefined ? 'Healthy' : 'Down', downMs === undefined ? '' : 'bad')
  setText('store-detail', details.join(', '))
}

function drawFirewalls(firewalls: Overview['firewalls']): void {
  const states = firewalls.map(({ name, blocks, problem }) =>
    problem === undefined ? `${name}: up to date (${blocks})` : `${name} failed: ${problem}`,
  )
  setText('firewalls', states.join('; '), firewalls.some((it) => it.problem) ? 'bad' : 'quiet')
}

function offenderRow(caller: string, context: string, details: Content[]): Content[] {
  return [
    linkButton(caller, `Look up ${caller}${context}`, () => actOn(caller, 'usage')),
    ...details,
    linkButton('Block', `Block ${caller}${context}`, () => actOn(caller, 'block'), 'bad'),
  ]
}

export function drawOverview(overview: Overview): void {
  setText('instance', overview.instance)
  for (const outcome of OUTCOMES) {
    const counts = overview.requests[outcome]
    const rate = sum(counts.slice(-RATE_SECONDS)) / RATE_SECONDS
    setText(outcome, figure(sum(counts)))
    setText(`${outcome}-rate`, `in 5 min, now\u00a0${figure(rate)}/s`)
  }
  drawStore(overview.store)
  drawFirewalls(overview.firewalls)
  drawCharts(overview.rules, overview.now)
  drawTable('offenders', {
    headings: ['Caller', 'Rule', 'Refusals', ''],
    firstEnd: 2,
    rows: overview.offenders.map(({ caller, rule, isShadow, refusals }) => {
      const named = element('span', '', rule, shadowTag(isShadow))
      return offenderRow(caller, `, refused by ${rule}`, [named, figure(refusals)])
    }),
    whenEmpty: NO_REFUSALS,
  })
  drawTable('subnets', {
    headings: ['Subnet', 'Refusals', ''],
    firstEnd: 1,
    rows: overview.subnets.map(({ subnet, refusals }) =>
      offenderRow(subnet, '', [figure(refusals)]),
    ),
    whenEmpty: NO_REFUSALS,
  })
}

// Looking a caller up and acting on it, and the list of marks.
import {
  type Action,
  type CallerView,
  describeCaller,
  type LimitView,
  MARK_WORDS,
  type MarkList,
  type Order,
  roughly,
} from '../src/monitor/admin/views.js'
import { call } from './api.js'
import { byId, type Content, drawTable, element, figure, linkButton, setText } from './dom.js'

function field(id: string): HTMLInputElement {
  return byId<HTMLInputElement>(id)
}

function limitRow({ rule, plan, name, limit, used, resetMs }: LimitView): Content[] {
  const bar = element('progress', '')
  bar.value = limit === 0 ? 1 : used / limit
  bar.ariaHidden = 'true'
  const whole = resetMs === 0 ? 'now' : roughly(resetMs)
  return [plan ? `${rule} (${plan})` : rule, name, bar, `${figure(used)} / ${figure(limit)}`, whole]
}

function report(error: Error): void {
  setText('outcome', error.message, 'bad')
}

async function perform(action: Action): Promise<void> {
  const order: Order = { caller: field('caller').value, plan: field('plan').value || undefined }
  if (action === 'block' || action === 'exempt') order.for = field('for').value
  try {
    const view = await call<CallerView>(action, order)
    setText('outcome', describeCaller(view, action), '')
    const headings = ['Rule', 'Limit', '', 'Used', 'Whole in']
    drawTable('limits', { headings, firstEnd: 3, rows: view.limits.map(limitRow), whenEmpty: '' })
    await drawMarks()
  } catch (error) {
    byId('limits').replaceChildren()
    report(error as Error)
  }
}

/** Acts on a caller from a list, and leaves it in the form so that the act is easy to undo. */
export function actOn(caller: string, action: Action): void {
  field('caller').value = caller
  field('plan').value = ''
  perform(action).then(() => byId('outcome').scrollIntoView({ block: 'nearest' }))
}

async function lift(id: string, caller: string): Promise<void> {
  await call('lift', { id })
  setText('outcome', `Lifted the mark on ${caller}.`, '')
  byId('marks-title').focus()
  await drawMarks()
}

export async function drawMarks(): Promise<void> {
  const { total, marks } = await call<MarkList>('marks')
  setText('marks-total', total > marks.length ? `${marks.length} of ${figure(total)}` : '')
  const rows = marks.map(({ id, kind, caller, rule, remainingMs }) => {
    const state = rule === undefined ? MARK_WORDS[kind] : `${MARK_WORDS[kind]} in ${rule}`
    const act = (): unknown => lift(id, caller).catch(report)
    return [
      caller,
      state,
      roughly(remainingMs),
      linkButton('Lift', `Lift ${caller}, ${state}`, act),
    ]
  })
  const headings = ['Caller', 'State', 'Ends in', '']
  drawTable('marks', { headings, firstEnd: 2, rows, whenEmpty: 'Nobody is blocked or exempt.' })
}

export function setUpLookUp(): void {
  byId('look-up').addEventListener('submit', (event) => {
    event.preventDefault()
    perform((event.submitter as HTMLButtonElement).value as Action)
  })
}

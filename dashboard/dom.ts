// Text reaches the page only as text nodes, never as markup.

export type Content = string | Node

export function byId<Type extends HTMLElement = HTMLElement>(id: string): Type {
  return document.getElementById(id) as Type
}

export function element<Tag extends keyof HTMLElementTagNameMap>(
  tag: Tag,
  className: string,
  ...children: Content[]
): HTMLElementTagNameMap[Tag] {
  const made = document.createElement(tag)
  made.className = className
  made.append(...children)
  return made
}

/** Leaves equal text alone, so that screen readers do not repeat it. */
export function setText(id: string, text: string, className?: string): void {
  const target = byId(id)
  if (target.textContent !== text) target.textContent = text
  if (className !== undefined) target.className = className
}

/** `name` says what the button acts on, and finds it again when its table is redrawn. */
export function linkButton(text: string, name: string, act: () => void, tone = ''): HTMLElement {
  const button = element('button', `link ${tone}`, text)
  button.type = 'button'
  button.ariaLabel = name
  button.addEventListener('click', act)
  return button
}

export function shadowTag(isShadow: boolean): Content {
  return isShadow ? element('span', 'tag', 'shadow') : ''
}

export function sum(counts: readonly number[]): number {
  return counts.reduce((total, count) => total + count, 0)
}

export function figure(count: number): string {
  return count.toLocaleString('en-US', { maximumFractionDigits: 1 })
}

export interface Table {
  headings: string[]
  /** Columns from this one on are aligned to the end. */
  firstEnd: number
  rows: Content[][]
  whenEmpty: string
}

let isPointerDown = false
addEventListener('pointerdown', () => {
  isPointerDown = true
})
for (const event of ['pointerup', 'pointercancel']) {
  addEventListener(event, () => {
    isPointerDown = false
  })
}

/** Redraws a table without swallowing a click or losing the keyboard's place. */
export function drawTable(id: string, { headings, firstEnd, rows, whenEmpty }: Table): void {
  const table = byId(id)
  if (isPointerDown && table.matches(':hover')) return
  const rowOf = (tag: 'th' | 'td', cells: Content[]): HTMLElement =>
    element('tr', '', ...cells.map((it, i) => element(tag, i >= firstEnd ? 'end' : '', it)))
  const parts =
    rows.length === 0
      ? [element('caption', 'quiet', whenEmpty)]
      : [
          element('thead', '', rowOf('th', headings)),
          element('tbody', '', ...rows.map((it) => rowOf('td', it))),
        ]
  const focused = table.contains(document.activeElement) && document.activeElement?.ariaLabel
  table.replaceChildren(...parts)
  const again = [...table.querySelectorAll('button')].find((it) => it.ariaLabel === focused)
  again?.focus({ preventScroll: true })
}

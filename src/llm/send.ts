// Sends an admitted call, and settles its budgets as the response is read.
import type { Ticket } from './ticket.js'

/** Read ahead of the caller, so that a short answer is settled even if nobody reads it. */
const READ_AHEAD = { highWaterMark: 64 * 1024, size: (chunk: Uint8Array): number => chunk.length }

/** Makes `headers` describe a body that was checked as JSON, so that none reads it as a form. */
export function forJsonBody(headers: Headers): Headers {
  headers.delete('content-length')
  headers.set('content-type', 'application/json')
  return headers
}

function settle(tickets: readonly Ticket[]): Promise<unknown> {
  return Promise.all(tickets.map((it) => it.settle()))
}

/** Every ticket sees the body, and the caller gets what `lead` relays. It ends once all is settled. */
function meteredBody(
  body: ReadableStream<Uint8Array>,
  tickets: readonly Ticket[],
  lead: Ticket,
): ReadableStream<Uint8Array> {
  const reader = body.getReader()
  const leadIndex = tickets.indexOf(lead)
  let isCancelled = false
  // An abort must free the call's slot even while the caller is not reading.
  reader.closed.catch(() => settle(tickets))

  async function pull(controller: ReadableStreamDefaultController<Uint8Array>): Promise<void> {
    try {
      for (;;) {
        const { done, value } = await reader.read()
        if (isCancelled) return
        const parts = tickets.map((it) => (done ? it.complete() : it.relay(value)))[leadIndex] ?? []
        for (const part of parts) controller.enqueue(part)
        if (done) break
        if (parts.length > 0) return
      }
    } catch (error) {
      await settle(tickets)
      throw error
    }
    await settle(tickets)
    if (!isCancelled) controller.close()
  }

  async function cancel(reason: unknown): Promise<void> {
    isCancelled = true
    await Promise.all([settle(tickets), reader.cancel(reason)])
  }

  return new ReadableStream({ pull, cancel }, READ_AHEAD)
}

/** `send` gets the body to use in place of the caller's, if there is one. */
export async function sendMetered(
  tickets: readonly Ticket[],
  send: (body: string | undefined) => Promise<Response>,
): Promise<Response> {
  const lead = tickets.reduce((strictest, it) => (it.isStricterThan(strictest) ? it : strictest))
  try {
    const response = await send(lead.body)
    const { body, status, statusText, headers, url, redirected } = response
    for (const ticket of tickets) ticket.begin(status, headers.get('content-type'))
    if (body === null || lead.isError) {
      await settle(tickets)
      return response
    }
    const metered = new Response(meteredBody(body, tickets, lead), { status, statusText, headers })
    if (lead.hidesUsage) metered.headers.delete('content-length')
    const origin = { url: { value: url }, redirected: { value: redirected } }
    return Object.defineProperties(metered, origin)
  } catch (error) {
    await settle(tickets)
    throw error
  }
}

// Runs on Bun or Deno: `/hono/*` through the Hono adapter, and all else through the Fetch one.
import { createLimiter } from 'headgate'
import { decisionOf, protect } from 'headgate/fetch'
import { protect as protectHono } from 'headgate/hono'
import { Hono } from 'hono'

const policyFor = (name) => ({
  rules: [
    { name, match: `/${name}/limited`, limits: '1/min' },
    { name: `${name} stale`, match: `/${name}/stale`, limits: '1/min', onLimit: 'stale' },
    { name: `${name} slots`, match: `/${name}/slot`, limits: { concurrent: 1 } },
    { name: `${name} moved`, match: `/${name}/moved`, limits: '1/min' },
  ],
})

function answer(request, decision) {
  if (request.url.endsWith('moved')) return Response.redirect('https://example.com/', 307)
  return new Response(decision.limiter)
}

const hono = new Hono().use(protectHono(policyFor('hono')))
hono.get('*', (context) => answer(context.req.raw, context.get('headgate')))
const plain = protect(policyFor('fetch'))((request) => answer(request, decisionOf(request)))
const core = createLimiter({ name: 'core', limits: '1/min' })

function fetch(request, info) {
  if (request.url.endsWith('/core')) return Response.json(core.take('key').allowed)
  return request.url.includes('/hono/') ? hono.fetch(request, info) : plain(request, info)
}

const options = { hostname: '127.0.0.1', port: 0 }
const announce = ({ port }) => console.log(`http://127.0.0.1:${port}`)
if (globalThis.Bun) announce(Bun.serve({ ...options, fetch }))
else Deno.serve({ ...options, onListen: announce }, fetch)

// Fastify as a rate-limiting proxy. Arguments: the port, the upstream's URL, the limit a minute.
import proxy from '@fastify/http-proxy'
import rateLimit from '@fastify/rate-limit'
import Fastify from 'fastify'

const [port, upstream, limit] = process.argv.slice(2) as [string, string, string]
const app = Fastify({ logger: false })
await app.register(rateLimit, { max: Number(limit), timeWindow: 60_000 })
await app.register(proxy, { upstream, undici: { connections: 128, pipelining: 1 } })
await app.listen({ host: '127.0.0.1', port: Number(port) })

// One process of the fleet. When told to, it creates all its payments at once.
import { once } from 'node:events'
import { memoryStore } from 'headgate'
import { redisStore } from 'headgate/redis'
import { pacedStripe } from './stripe.js'

const [port, count] = process.argv.slice(2).map(Number)
const url = process.env.REDIS_URL
const store = url === undefined ? memoryStore() : redisStore({ url })
const stripe = pacedStripe('sk_test_local', store, { host: '127.0.0.1', port, protocol: 'http' })

// The first request of a process is slow, so it is made before the clock starts.
await stripe.balance.retrieve()
process.send?.('ready')
await once(process, 'message')

await Promise.all(
  Array.from({ length: count as number }, () =>
    stripe.paymentIntents.create({ amount: 1000, currency: 'usd' }),
  ),
)
await store.close()
process.disconnect?.()

// A Stripe client whose requests are paced. This is the part to copy.
import type { Store } from 'headgate'
import { createPacer, type PacedRequest } from 'headgate/pacer'
import Stripe from 'stripe'

/** Stripe counts by method and path, whatever the object: `GET /v1/customers/:id`. */
export function endpointOf({ method, url }: PacedRequest): string {
  return `${method} ${url.pathname.replace(/\/[a-z_]+_[a-z]*[A-Z\d]\w*/g, '/:id')}`
}

export function pacedStripe(apiKey: string, store: Store, config?: Stripe.StripeConfig): Stripe {
  const pacer = createPacer({
    name: 'stripe',
    store,
    // Stripe allows a live account 100 requests a second. The rest is room for network jitter.
    rate: '80/s',
    // It also allows each endpoint only 25 a second by default, so 80 payments a second need that
    // limit raised by Stripe. Until yours is, write `ratePerKey: '20/s'`.
    ratePerKey: (endpoint) => (endpoint === 'POST /v1/payment_intents' ? '80/s' : '20/s'),
  })
  const fetch = pacer.fetchWith({ key: endpointOf })
  return new Stripe(apiKey, { ...config, httpClient: Stripe.createFetchHttpClient(fetch) })
}

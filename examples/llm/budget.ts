// What an application keeps: one budget, and a client for each user.
import { createLimiter, type Limiter, type Store } from 'headgate'
import { meteredFetch } from 'headgate/llm'
import OpenAI from 'openai'

export interface User {
  id: string
  plan: 'free' | 'pro'
}

export function tokenBudget(store: Store): Limiter {
  return createLimiter({
    name: 'tokens',
    store,
    plans: {
      free: { name: 'daily', limit: 50_000, calendar: 'day' },
      pro: { name: 'daily', limit: 2_000_000, calendar: 'day' },
    },
    defaultPlan: 'free',
  })
}

export function openaiFor(user: User, tokens: Limiter, baseURL: string): OpenAI {
  const fetch = meteredFetch({ limiter: tokens, key: user.id, plan: user.plan })
  return new OpenAI({ baseURL, apiKey: 'local', fetch })
}

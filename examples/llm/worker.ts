// One process of a runaway script. When told to, it makes all its streaming calls at once.
import { once } from 'node:events'
import { memoryStore } from 'headgate'
import { refusalOf } from 'headgate/llm'
import { redisStore } from 'headgate/redis'
import { openaiFor, tokenBudget } from './budget.js'

const [baseURL, user, count] = process.argv.slice(2) as [string, string, string]
const url = process.env.REDIS_URL
const store = url === undefined ? memoryStore() : redisStore({ url, timeout: '10s' })
const tokens = tokenBudget(store)
const openai = openaiFor({ id: user, plan: 'free' }, tokens, baseURL)

/** Resolves to whether the call was answered. One in ten leaves its cap to the budget. */
async function ask(index: number): Promise<boolean> {
  try {
    const stream = await openai.chat.completions.create({
      model: 'gpt-4o-mini',
      messages: [{ role: 'user', content: 'Tell me a long story.' }],
      max_completion_tokens: index % 10 === 9 ? undefined : 500,
      stream: true,
    })
    let story = ''
    for await (const chunk of stream) story += chunk.choices[0]?.delta.content ?? ''
    return story !== ''
  } catch (error) {
    if (refusalOf(error)?.code === 'budget_exceeded') return false
    throw error
  }
}

async function report(message: object): Promise<void> {
  process.send?.(message)
  await once(process, 'message')
}

await tokens.usage(user)
await report({})
const answers = await Promise.all(Array.from({ length: Number(count) }, (_, index) => ask(index)))
await report({ answered: answers.filter(Boolean).length })
await report({ charged: (await tokens.usage(user)).limits[0]?.used })
await store.close()
process.disconnect?.()

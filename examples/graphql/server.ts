// A GraphQL API that charges each query by how much it asks for.
//
//   npx tsx examples/graphql/server.ts
//   curl -i localhost:3000 --json '{"query":"{ people(first: 5) { name } }"}'
import type { AddressInfo } from 'node:net'
import express from 'express'
import { buildSchema, execute, parse, validate } from 'graphql'
import { protect } from 'headgate/express'
import { costOf, DEFAULT_PAGE } from './cost.js'

const schema = buildSchema(`
  type Person { name: String!, friends(first: Int): [Person!]! }
  type Query { people(first: Int): [Person!]! }
`)

function people({ first }: { first?: number | null }): object[] {
  const length = first ?? DEFAULT_PAGE
  return Array.from({ length }, (_, n) => ({ name: `Person ${n}`, friends: people }))
}

const app = express()
// Parsing is work too, so every request is counted before it, valid or not.
app.use(protect({ name: 'requests', limits: '300/min' }), express.json())

app.use((request, response, next) => {
  try {
    request.body.document = parse(request.body.query, { maxTokens: 2000 })
    const [error] = validate(schema, request.body.document)
    if (error) throw error
  } catch (error) {
    response.status(400).json({ errors: [{ message: (error as Error).message }] })
    return
  }
  next()
})

app.use(
  protect({
    name: 'points',
    limits: '1000/hour',
    cost: ({ body }) => costOf(body.document, body.variables, body.operationName),
    message: { errors: [{ message: 'Rate limit exceeded', extensions: { code: 'RATE_LIMITED' } }] },
  }),
)

app.use(async (request, response) => {
  const { document, variables: variableValues, operationName } = request.body
  const rootValue = { people }
  response.json(await execute({ schema, document, rootValue, variableValues, operationName }))
})

const server = app.listen(Number(process.env.PORT ?? 3000), '127.0.0.1', () => {
  console.log(`http://127.0.0.1:${(server.address() as AddressInfo).port}`)
})

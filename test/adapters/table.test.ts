import { describe } from 'vitest'
import { addressCases } from './cases/addresses.js'
import { bodyCases } from './cases/bodies.js'
import { identityCases } from './cases/identity.js'
import { responseCases } from './cases/responses.js'
import { routeCases } from './cases/routes.js'
import { stackingCases } from './cases/stacking.js'
import { staleCases } from './cases/stale.js'
import { workCases } from './cases/work.js'
import { FRAMEWORKS } from './frameworks.js'
import { startApp } from './rig.js'

const CASES = {
  addresses: addressCases,
  routes: routeCases,
  identity: identityCases,
  responses: responseCases,
  stacking: stackingCases,
  work: workCases,
  stale: staleCases,
  bodies: bodyCases,
}

describe.each(FRAMEWORKS)('$name', (framework) => {
  for (const [topic, cases] of Object.entries(CASES)) {
    describe(topic, () => cases((policies, setup) => startApp(framework, policies, setup)))
  }
})

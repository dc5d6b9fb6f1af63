// What every store must do. It goes through limiters, as users do.
import { afterEach, beforeEach, describe } from 'vitest'
import { createLimiter, type Store } from '../../../src/index.js'
import { type ManualClock, manualClock } from '../../../src/testing/index.js'
import { counting } from './counting.js'
import { holds } from './holds.js'
import { marks } from './marks.js'
import { type Rig, START } from './rig.js'

let serial = 0

/** `makeStore` may return stores that share a server: every test uses limiter names of its own. */
export function describeStore(
  title: string,
  makeStore: (clock: ManualClock) => Store | Promise<Store>,
) {
  describe(`${title} conforms`, () => {
    const rig = {} as Rig
    beforeEach(async () => {
      const clock = manualClock(START)
      const store = await makeStore(clock)
      const name = `limiter-${process.pid}-${serial++}`
      const limiter = (limits, options = {}) =>
        createLimiter({ name, limits, store, onStoreError: 'fail', ...options })
      Object.assign(rig, { clock, store, name, limiter })
    })
    afterEach(() => rig.store.close())

    describe('counting', () => counting(rig))
    describe('holds', () => holds(rig))
    describe('blocks and bans', () => marks(rig))
  })
}

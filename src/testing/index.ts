export { type ManualClock, manualClock } from './manual-clock.js'
export { type TestStore, testStore } from './test-store.js'

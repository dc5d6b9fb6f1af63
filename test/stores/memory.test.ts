import { memoryStore } from '../../src/index.js'
import { testStore } from '../../src/testing/index.js'
import { describeStore } from './conformance/index.js'

describeStore('memoryStore', (clock) => memoryStore({ clock }))
describeStore('testStore', (clock) => testStore({ clock }))

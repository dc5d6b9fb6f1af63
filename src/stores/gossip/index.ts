export { type GossipStore, gossipStore } from './gossip-store.js'
export type { GossipStoreOptions } from './options.js'

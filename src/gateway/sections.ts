import type { Section } from './section.js'

/** Started in this order, and closed in reverse. */
export const SECTIONS: readonly Section[] = []

import { decisionsSection } from './decisions/section.js'
import type { Section } from './section.js'

/** Started in this order, and closed in reverse. */
export const SECTIONS: readonly Section[] = [decisionsSection]

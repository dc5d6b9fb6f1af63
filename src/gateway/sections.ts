import { decisionsSection } from './decisions/section.js'
import { monitorSection } from './monitor.js'
import type { Section } from './section.js'

/** Started in this order, and closed in reverse. */
export const SECTIONS: readonly Section[] = [monitorSection, decisionsSection]

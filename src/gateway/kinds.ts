import { RULE_KINDS } from '../adapters/shared/protection.js'
import type { RuleKind } from '../http/rule-kind.js'
import { llmKind } from './llm/rule.js'

/** The rule kinds of a policy file: those of every adapter, and those that only a proxy can run. */
export const GATEWAY_KINDS: readonly RuleKind[] = [...RULE_KINDS, llmKind]

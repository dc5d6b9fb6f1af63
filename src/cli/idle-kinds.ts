import { GATEWAY_KINDS } from '../gateway/kinds.js'
import type { RuleKind, Step } from '../http/rule-kind.js'

/**
 * The gateway's rule kinds with steps that do nothing, for commands that have no real request.
 * The real ones read bodies and call other services. `onUse` hears which rule has which kind.
 */
export function idleKinds(onUse: (rule: string, kind: string) => void): RuleKind[] {
  return GATEWAY_KINDS.map((kind) => ({
    ...kind,
    compile(_settings: unknown, { rule }: { rule: { name: string } }): Step {
      onUse(rule.name, kind.option)
      return () => undefined
    },
  }))
}

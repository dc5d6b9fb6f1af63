import {
  type DocumentNode,
  type FieldNode,
  getOperationAST,
  Kind,
  type SelectionNode,
  type SelectionSetNode,
  valueFromASTUntyped,
} from 'graphql'

export const DEFAULT_PAGE = 10
/** More than any limit, and small enough to stay a valid cost. */
const TOO_COSTLY = 1e9

type Variables = Record<string, unknown>

/** One point for each field that a valid query can return, with `first` as the size of a list. */
export function costOf(document: DocumentNode, given: Variables, name?: string): number {
  const operation = getOperationAST(document, name)
  if (!operation) return 1
  const variables = { ...given }
  for (const { variable, defaultValue } of operation.variableDefinitions ?? []) {
    const isGiven = variable.name.value in variables
    if (defaultValue && !isGiven) variables[variable.name.value] = valueFromASTUntyped(defaultValue)
  }
  const fragments = document.definitions.filter((it) => it.kind === Kind.FRAGMENT_DEFINITION)
  // Remembered, or fragments that each spread the next one twice would take exponential time.
  const known = new Map<SelectionSetNode, number>()

  function pageOf(field: FieldNode): number {
    const first = field.arguments?.find((it) => it.name.value === 'first')
    const size = first && valueFromASTUntyped(first.value, variables)
    return Number.isInteger(size) ? Math.max(0, size as number) : DEFAULT_PAGE
  }

  function ofSelection(node: SelectionNode): number {
    if (node.kind === Kind.INLINE_FRAGMENT) return ofSet(node.selectionSet)
    if (node.kind === Kind.FIELD) return 1 + pageOf(node) * ofSet(node.selectionSet)
    return ofSet(fragments.find((it) => it.name.value === node.name.value)?.selectionSet)
  }

  function ofSet(set: SelectionSetNode | undefined): number {
    if (set === undefined) return 0
    const cost = known.get(set) ?? set.selections.reduce((sum, it) => sum + ofSelection(it), 0)
    known.set(set, cost)
    return Math.min(cost, TOO_COSTLY)
  }

  return ofSet(operation.selectionSet)
}

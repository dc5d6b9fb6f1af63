import { isPlain, readingsOf } from '../http/routes/path.js'
import { parsePattern } from '../http/routes/pattern.js'
import { Router } from '../http/routes/router.js'
import { invalid, isRecord, wholeNumber } from '../support/options.js'
import { APIS, type Api } from './apis.js'
import type { Provider } from './refusal.js'

/** How a call is charged: by the usage that `api` reports, or else `cost`. */
export interface Endpoint {
  readonly api?: Api
  /** Azure, Gemini and Vertex take the model from the path, whatever the body says. */
  readonly model?: string | undefined
  readonly cost?: number
}

const MODEL_IN_PATH = /\/(?:models|deployments)\/([^/:]+)/
const FREE_TO_GET = /\/models(?:\/[^/]+)?$/
const FREE_TO_POST = /(?:\/messages\/count_tokens|\/responses\/input_tokens|:counttokens)$/
/** A reading in which something is left to resolve is no endpoint's name. */
const UNRESOLVED = /[\\;#?%\0]|\/\.\.?(?:\/|$)|\/\//

/** The paths that backends may take a spelling for. */
function pathsOf(spelling: string): string[] {
  if (isPlain(spelling)) return [spelling.toLowerCase().replace(/\/$/, '')]
  const paths = (readingsOf(spelling) ?? []).map((segments) => `/${segments.join('/')}`)
  return paths.filter((it) => !UNRESOLVED.test(it))
}

/** Whose endpoint it is, when it is not one of the metered ones. */
export function likelyProvider(path: string, header: (name: string) => unknown): Provider {
  if (header('anthropic-version') || /\/v1\/messages/i.test(path)) return 'anthropic'
  return /\/v1beta\/(?!openai\/)|\/models\/[^/:]+:/i.test(path) ? 'gemini' : 'openai'
}

export class Endpoints {
  private readonly fixed = new Router<number>()

  constructor(fixedCosts: unknown = {}) {
    if (!isRecord(fixedCosts)) throw invalid(['fixedCosts'], 'a cost for each route', fixedCosts)
    for (const [route, cost] of Object.entries(fixedCosts)) {
      const path = ['fixedCosts', route]
      this.fixed.add(parsePattern(route, path), wholeNumber(cost, path))
    }
  }

  /** Returns nothing for an unknown endpoint, or a path that may mean more than one. */
  find(method: string, spelling: string): Endpoint | undefined {
    const [first, ...others] = pathsOf(spelling).map((path) => this.at(method, path))
    const isSame = (it: Endpoint | undefined): boolean =>
      it?.api === first?.api && it?.model === first?.model && it?.cost === first?.cost
    return others.every(isSame) ? first : undefined
  }

  private at(method: string, path: string): Endpoint | undefined {
    const api = method === 'POST' ? APIS.find((it) => it.path.test(path)) : undefined
    if (api !== undefined) return { api, model: MODEL_IN_PATH.exec(path)?.[1] }
    const [route] = this.fixed.match(method, path) ?? []
    if (route !== undefined) return { cost: route.value }
    const isFree =
      method === 'POST' ? FREE_TO_POST.test(path) : method === 'GET' && FREE_TO_GET.test(path)
    return isFree ? { cost: 0 } : undefined
  }
}

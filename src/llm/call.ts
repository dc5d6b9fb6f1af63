import type { Api, Output } from './apis.js'
import { estimateInput } from './estimate.js'
import { Fields } from './fields.js'
import { JsonText } from './json-text.js'
import type { Settings } from './options.js'
import type { Tokens } from './usage.js'
import { priceOf, type Weight } from './weights.js'

/** A shorter answer is of no use, and the Responses API accepts no lower cap. */
const LEAST_CAP = 16

/** A request to a metered API, and what it can cost. */
export class Call {
  readonly model: string | undefined
  readonly weight: Weight
  /** The cost to reserve, and the least with which the call can go ahead. */
  readonly cost: number
  readonly min: number
  private readonly body: JsonText
  private readonly input: number
  private readonly output: Output
  private readonly wantedCap: number
  private readonly leastCap: number

  /** Throws a refusal for a body whose cost cannot be known. */
  constructor(
    readonly api: Api,
    modelInPath: string | undefined,
    text: string,
    settings: Settings,
  ) {
    this.body = new JsonText(text)
    const fields = new Fields(this.body.value)
    const model = modelInPath ?? fields.get('model')
    this.model = typeof model === 'string' ? model : undefined
    this.weight = settings.weights.of(this.model)
    this.output = api.outputOf(fields, settings.chatCapField)
    this.input = estimateInput(this.body.value, settings)

    const mayLower = this.output.cap === undefined || settings.lowerMaxOutput
    this.wantedCap = this.output.cap ?? settings.defaultMaxOutput
    this.leastCap = mayLower ? Math.min(LEAST_CAP, this.wantedCap) : this.wantedCap
    this.cost = priceOf(this.tokensAt(this.wantedCap), this.weight)
    this.min = priceOf(this.tokensAt(this.leastCap), this.weight)
  }

  /** Whether the stream will hold a usage event that the caller did not ask for. */
  get addsUsage(): boolean {
    return this.output.askForUsage !== undefined
  }

  /** The longest answer that `granted` pays for. */
  capWithin(granted: number): number {
    if (granted >= this.cost) return this.wantedCap
    const left = granted - this.input * this.weight.input
    return Math.max(this.leastCap, Math.floor(left / (this.weight.output * this.output.answers)))
  }

  /** The most that the call uses with its answers held to `cap`. */
  tokensAt(cap: number): Tokens {
    return {
      input: this.input,
      output: Math.min(Number.MAX_SAFE_INTEGER, cap * this.output.answers),
    }
  }

  /** The body to send. Without a `cap`, the caller's own stands, or none. */
  bodyAt(cap: number | undefined): string {
    const capped = cap === undefined ? undefined : this.output.capAt(cap)
    return this.body.with({ ...capped, ...this.output.askForUsage })
  }
}

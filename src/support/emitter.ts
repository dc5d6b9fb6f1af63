import { consoleLogger } from './logger.js'
import { isPromise } from './maybe-promise.js'

export type Listener<Event> = (event: Event) => unknown

/** Typed events for any runtime. A listener that throws or rejects never fails a request. */
export class Emitter<Events> {
  private readonly listeners: { [Name in keyof Events]?: Listener<Events[Name]>[] } = {}
  /** False while nobody listens, so hot paths can skip building events. */
  active = false

  /** Returns a function that removes the listener. */
  on<Name extends keyof Events>(name: Name, listener: Listener<Events[Name]>): () => void {
    this.replace(name, [...(this.listeners[name] ?? []), listener])
    return () => this.replace(name, this.listeners[name]?.filter((it) => it !== listener) ?? [])
  }

  has(name: keyof Events): boolean {
    return this.listeners[name] !== undefined
  }

  emit<Name extends keyof Events>(name: Name, event: Events[Name]): void {
    const listeners = this.listeners[name]
    if (listeners === undefined) return
    for (const listener of listeners) {
      try {
        const result = listener(event)
        if (isPromise(result)) result.then(undefined, (error) => reportFailure(name, error))
      } catch (error) {
        reportFailure(name, error)
      }
    }
  }

  private replace<Name extends keyof Events>(name: Name, list: Listener<Events[Name]>[]): void {
    this.listeners[name] = list.length > 0 ? list : undefined
    this.active = Object.values(this.listeners).some((it) => it !== undefined)
  }
}

function reportFailure(name: PropertyKey, error: unknown): void {
  consoleLogger.warn(`a listener for "${String(name)}" failed: ${String(error)}`)
}

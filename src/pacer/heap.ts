/** Where an item sits in a heap. Keep it to remove the item. */
export interface Place<T> {
  readonly item: T
  index: number
}

/** A binary heap from which any item can be removed. */
export class Heap<T> {
  private readonly places: Place<T>[] = []

  constructor(private readonly precedes: (a: T, b: T) => boolean) {}

  get first(): T | undefined {
    return this.places[0]?.item
  }

  add(item: T): Place<T> {
    const place = { item, index: this.places.length }
    this.places.push(place)
    this.raise(place)
    return place
  }

  remove(place: Place<T>): void {
    const last = this.places.pop() as Place<T>
    if (last === place) return
    last.index = place.index
    this.places[last.index] = last
    this.raise(last)
    this.lower(last)
  }

  private raise(place: Place<T>): void {
    while (place.index > 0) {
      const parent = this.places[(place.index - 1) >> 1] as Place<T>
      if (!this.precedes(place.item, parent.item)) return
      this.swap(place, parent)
    }
  }

  private lower(place: Place<T>): void {
    const { places } = this
    for (let left = 2 * place.index + 1; left < places.length; left = 2 * place.index + 1) {
      let child = places[left] as Place<T>
      const right = places[left + 1]
      if (right !== undefined && this.precedes(right.item, child.item)) child = right
      if (!this.precedes(child.item, place.item)) return
      this.swap(place, child)
    }
  }

  private swap(a: Place<T>, b: Place<T>): void {
    const { index } = a
    a.index = b.index
    b.index = index
    this.places[a.index] = a
    this.places[b.index] = b
  }
}

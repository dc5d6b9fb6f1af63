import { Heap, type Place } from './heap.js'
import { goesFirst, type Job } from './job.js'

/** The queued jobs of one key. It is never empty. */
interface Lane {
  readonly jobs: Heap<Job>
  /** 0 unless the key's own rate holds the lane back. */
  restsUntil: number
  place: Place<Lane> | undefined
}

const headOf = (lane: Lane): Job => lane.jobs.first as Job

/** Jobs by priority, in a lane for each key, so that a key that must wait holds up no other. */
export class Queue {
  private readonly lanes = new Map<string, Lane>()
  private readonly ready = new Heap<Lane>((a, b) => goesFirst(headOf(a), headOf(b)))
  private readonly resting = new Heap<Lane>((a, b) => a.restsUntil < b.restsUntil)
  private readonly deadlines = new Heap<Job>((a, b) => a.deadline < b.deadline)

  /** When a job may next be offered a turn: 0 for at once, `Infinity` if there is none. */
  get readyAt(): number {
    return this.ready.first === undefined ? (this.resting.first?.restsUntil ?? Infinity) : 0
  }

  /** The job whose `maxWait` ends first. */
  get mostUrgent(): Job | undefined {
    return this.deadlines.first
  }

  /** Adds a job, and keeps its whole lane back if `restsUntil` is given. */
  add(job: Job, restsUntil = 0): void {
    const lane = this.lanes.get(job.subject) ?? this.openLane(job.subject)
    this.unlist(lane)
    job.inLane = lane.jobs.add(job)
    lane.restsUntil = Math.max(lane.restsUntil, restsUntil)
    this.list(lane)
    if (job.deadline < Infinity) job.inDeadlines = this.deadlines.add(job)
  }

  /** Does nothing for a job that is not queued. */
  remove(job: Job): void {
    if (job.inLane === undefined) return
    const lane = this.lanes.get(job.subject) as Lane
    this.unlist(lane)
    lane.jobs.remove(job.inLane)
    if (lane.jobs.first === undefined) this.lanes.delete(job.subject)
    else this.list(lane)
    if (job.inDeadlines !== undefined) this.deadlines.remove(job.inDeadlines)
    job.inLane = undefined
    job.inDeadlines = undefined
  }

  /** Removes and returns the first job whose lane is not resting. */
  takeNext(now: number): Job | undefined {
    for (let lane = this.resting.first; lane && lane.restsUntil <= now; lane = this.resting.first) {
      this.unlist(lane)
      lane.restsUntil = 0
      this.list(lane)
    }
    const job = this.ready.first?.jobs.first
    if (job !== undefined) this.remove(job)
    return job
  }

  private openLane(subject: string): Lane {
    const lane = { jobs: new Heap(goesFirst), restsUntil: 0, place: undefined }
    this.lanes.set(subject, lane)
    return lane
  }

  private heapOf(lane: Lane): Heap<Lane> {
    return lane.restsUntil === 0 ? this.ready : this.resting
  }

  private list(lane: Lane): void {
    lane.place = this.heapOf(lane).add(lane)
  }

  /** A lane must leave its heap before anything that orders it changes. */
  private unlist(lane: Lane): void {
    if (lane.place !== undefined) this.heapOf(lane).remove(lane.place)
  }
}

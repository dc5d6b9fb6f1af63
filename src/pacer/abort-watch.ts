import type { Job } from './job.js'

/** Listens once to each signal, however many jobs share it: adding a listener scans the others. */
export class AbortWatch {
  private readonly jobsBySignal = new Map<AbortSignal, Set<Job>>()

  constructor(private readonly onAbort: (jobs: Job[], reason: unknown) => void) {}

  add(job: Job): void {
    const { signal } = job
    if (signal === undefined) return
    const jobs = this.jobsBySignal.get(signal) ?? new Set()
    if (jobs.size === 0) signal.addEventListener('abort', this.listener)
    this.jobsBySignal.set(signal, jobs.add(job))
  }

  remove(job: Job): void {
    const { signal } = job
    if (signal === undefined) return
    const jobs = this.jobsBySignal.get(signal) as Set<Job>
    jobs.delete(job)
    if (jobs.size > 0) return
    this.jobsBySignal.delete(signal)
    signal.removeEventListener('abort', this.listener)
  }

  private readonly listener = (event: Event): void => {
    const signal = event.target as AbortSignal
    this.onAbort([...(this.jobsBySignal.get(signal) ?? [])], signal.reason)
  }
}

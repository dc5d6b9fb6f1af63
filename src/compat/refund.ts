import type { Request, Response } from 'express'
import type { Options } from './types.js'

/** Calls `undo` when the response ends, if the options say that such a request does not count. */
export function refundWhenSkipped(
  options: Options,
  request: Request,
  response: Response,
  undo: () => unknown,
): void {
  let isJudged = false

  async function isSkipped(isComplete: boolean): Promise<boolean> {
    const succeeded = isComplete && (await options.requestWasSuccessful(request, response))
    return succeeded ? options.skipSuccessfulRequests : options.skipFailedRequests
  }

  function judge(isComplete: boolean): void {
    if (isJudged) return
    isJudged = true
    isSkipped(isComplete)
      .then((skipped) => skipped && undo())
      .catch((error: unknown) => options.logger.error(error, 'headgate: a request stays counted'))
  }

  const onClose = (): void => judge(response.writableEnded)
  // The client may have left while the store was answering.
  if (response.closed) onClose()
  response.on('finish', () => judge(true))
  response.on('close', onClose)
  response.on('error', () => judge(false))
}

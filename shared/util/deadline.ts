import { once } from 'node:events';

/** Resolves when `promise` settles or `deadline` aborts, whichever is first. A rejection of `promise` is ignored. */
export async function waitUntilSettled(promise: Promise<unknown>, deadline: AbortSignal): Promise<void> {
  await Promise.race([promise.catch(() => {}), deadline.aborted || once(deadline, 'abort')]);
}

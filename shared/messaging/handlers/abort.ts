import { setMaxListeners } from 'node:events';

/** Calls `listener` when `signal` aborts, or immediately if it has already aborted. */
export function onAbort(signal: AbortSignal, listener: () => void): void {
  // Every handler adds a listener to the stop signal, and Node.js warns about more than ten.
  setMaxListeners(0, signal);
  if (signal.aborted) listener();
  else signal.addEventListener('abort', listener);
}

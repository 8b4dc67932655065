type StopCallback = () => Promise<void>;

/**
 * Calls `start`, then waits for SIGINT, SIGTERM or SIGHUP. The callbacks that `start` passes to `onStop` run in reverse
 * order, also if `start` throws or is interrupted.
 */
export async function runUntilSignal(
  start: (onStop: (stop: StopCallback) => void, signal: AbortSignal) => Promise<void>,
): Promise<void> {
  const controller = new AbortController();
  const stopCallbacks: StopCallback[] = [];
  // Repeated signals are ignored, because Ctrl-C arrives twice: from the terminal and from npm.
  const interrupted = new Promise((resolve) => {
    for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(signal, () => resolve(controller.abort()));
  });
  try {
    await start((stop) => stopCallbacks.unshift(stop), controller.signal);
    await interrupted;
  } catch (error) {
    if (!controller.signal.aborted) {
      // If a host name has several addresses, a refused connection is an AggregateError with a `code` but no `message`.
      const { message, code } = error as NodeJS.ErrnoException;
      console.error(`The shop could not start. ${message || code}`);
      process.exitCode = 1;
    }
  }
  for (const stop of stopCallbacks) await stop();
}

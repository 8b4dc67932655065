/** Creates a one-shot latch: the promise `opened` resolves when `open` is called. */
export function createLatch() {
  const { promise: opened, resolve: open } = Promise.withResolvers();
  return { open, opened };
}

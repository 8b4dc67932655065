export const sum = (values: readonly number[]): number => values.reduce((total, value) => total + value, 0);

export const median = (values: readonly number[]): number =>
  values.toSorted((a, b) => a - b)[Math.floor(values.length / 2)] ?? 0;

export async function measureSeconds(task: () => Promise<unknown>): Promise<number> {
  const startedAt = performance.now();
  await task();
  return (performance.now() - startedAt) / 1000;
}

/** Returns `count` divided by the duration of `task` in seconds. */
export async function measureRate(count: number, task: () => Promise<unknown>): Promise<number> {
  return count / (await measureSeconds(task));
}

/** Calls `task` with each index from 0 to `count` - 1, with at most `concurrency` calls in flight. */
export async function runConcurrently(
  count: number,
  concurrency: number,
  task: (index: number) => Promise<unknown>,
): Promise<void> {
  let nextIndex = 0;
  const runWorker = async (): Promise<void> => {
    while (nextIndex < count) await task(nextIndex++);
  };
  await Promise.all(Array.from({ length: concurrency }, runWorker));
}

// npm run simulate -- [--count 1000000] [--seed N] [--jobs 1]
import { fork } from 'node:child_process';
import { randomInt } from 'node:crypto';
import { once } from 'node:events';
import { parseArgs } from 'node:util';
import { z } from 'zod';

/** Each batch has its own seed, so a failure is reproduced in seconds, and the results do not depend on `--jobs`. */
const BATCH_SIZE = 5000;
/** A history's objects die young, so a larger young generation saves most of the garbage collection. */
const YOUNG_HEAP_OPTION = '--min-semi-space-size=64';

const { values } = parseArgs({
  options: { count: { type: 'string' }, seed: { type: 'string' }, jobs: { type: 'string' } },
});
const integer = z.coerce.number().int();
const { count, seed, jobs } = z
  .object({
    count: integer.min(1).default(1_000_000),
    seed: integer.default(randomInt(2 ** 30)),
    jobs: integer.min(1).default(1),
  })
  .parse(values);

const batches = Array.from({ length: Math.ceil(count / BATCH_SIZE) }, (_, index) => ({
  seed: seed + index,
  count: Math.min(BATCH_SIZE, count - index * BATCH_SIZE),
}));
const situationCounts = {};
const startedAt = performance.now();
let passedCount = 0;

/** Takes batches from the shared list until it is empty. After a failure, no further batch starts. */
async function runWorker() {
  const worker = fork(new URL('worker.ts', import.meta.url), { execArgv: [...process.execArgv, YOUNG_HEAP_OPTION] });
  worker.on('exit', (code, signal) => {
    if (code !== 0) throw new Error(`A simulation worker exited with ${signal ?? `code ${code}`}.`);
  });
  for (let batch = batches.shift(); batch; batch = batches.shift()) {
    worker.send(batch);
    const [result] = await once(worker, 'message');
    if (result.failure) {
      console.error(result.failure);
      process.exitCode = 1;
      batches.length = 0;
      break;
    }
    for (const [name, reachedCount] of Object.entries(result.situationCounts)) {
      situationCounts[name] = (situationCounts[name] ?? 0) + reachedCount;
    }
    passedCount += batch.count;
    console.log(
      `${passedCount} histories, ${Math.round(passedCount / ((performance.now() - startedAt) / 1000))} a second`,
    );
  }
  worker.disconnect();
}

console.log(`Simulating ${count} histories from seed ${seed}`);
await Promise.all(Array.from({ length: Math.min(jobs, batches.length) }, runWorker));
if (passedCount === count) {
  console.log('Histories that reached each situation:');
  for (const [name, reachedCount] of Object.entries(situationCounts))
    console.log(`${String(reachedCount).padStart(9)} ${name}`);
}

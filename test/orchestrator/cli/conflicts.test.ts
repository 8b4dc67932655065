import { expect, test } from 'vitest';
import { defineTestSaga, invokeState } from '../runtime/harness.ts';
import { createSupportHarness } from '../support/harness.ts';
import { setUpCompiledCli } from './compiled-cli.ts';

const runCompiledCli = setUpCompiledCli();

test('an ended saga with a conflict is listed by stuck until clear-conflict', async () => {
  const harness = await createSupportHarness([defineTestSaga({ charging: invokeState('charge', 'done') })]);
  const replies = harness.intercept({ is: 'reply' });
  await harness.startSaga();
  await replies.waitForMessages();
  await harness.act('resolve-step', {
    stepId: replies.intercepted[0].body.stepId,
    outcome: 'done',
    output: { by: 'manual' },
  });
  await replies.release();
  await harness.waitForState({ diagnosis: { cause: 'resolution_conflict' } });

  const runCli = (...args) =>
    runCompiledCli(args, { env: { SAGABOX_URL: harness.api.url, SAGABOX_TOKEN: 'operator-token' } });
  expect((await runCli('stuck')).stdout).toContain('resolution_conflict');
  expect((await runCli('show', 's')).stdout).toContain('Step "charge" was resolved as done');
  expect(await runCli('clear-conflict', 's', '--reason', 'Refunded')).toMatchObject({ code: 0 });
  expect(await harness.api.listSagaIds('stuck=true')).toEqual([]);
});

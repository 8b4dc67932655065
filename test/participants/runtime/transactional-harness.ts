import { startService } from '../../helpers/database.ts';
import { createParticipantHarness } from './harness.ts';

export const FAST_RETRY = { attempts: 3, baseMs: 1 };

/** For `describe.each`: a title, then the arguments of `useSharedDatabase`. */
export const POOL_VARIANTS = [
  ['a pipelined pool', { pipeline: true }, 'fresh'],
  ['a plain pool', {}, 'delayed'],
];

/** Starts a participant whose `run` and `compensate` each insert one effect, unless `createOverrides` replaces them. */
export async function startTransactionalParticipant(
  database,
  createOverrides = (_harness) => ({}),
  contract = {},
  options = {},
) {
  const harness = await createParticipantHarness(database);
  const addHandler = (participant) =>
    participant.handle(harness.defineCommand(contract), {
      run: (_input, { client, sagaId }) => harness.insertEffect(client, sagaId),
      compensate: (_input, { client, sagaId, output }) => harness.insertEffect(client, sagaId, `undo ${output.n}`),
      ...createOverrides(harness),
    });
  return { ...harness, addHandler, service: await startService(addHandler(harness.createParticipant(options))) };
}

import { Rejection } from 'sagabox';
import { describe, expect, test } from 'vitest';
import { z } from 'zod';
import { startService } from '../../helpers/database.ts';
import { createParticipantHarness, useSharedDatabase } from './harness.ts';
import { POOL_VARIANTS, startTransactionalParticipant } from './transactional-harness.ts';

describe.each(POOL_VARIANTS)('on %s', (_, poolOptions, commandPath) => {
  const database = useSharedDatabase(poolOptions, commandPath);
  // Slow tests run on one pool only.
  const slowTest = poolOptions.pipeline ? test : () => {};

  test('values that violate the contract fail with their path, and write nothing', async () => {
    const values = {
      schema: { n: 'one' },
      date: { n: new Date() },
      stripped: { n: 1, at: new Date() },
      details: new Rejection('declined', { reason: 5 }),
      bigint: new Rejection('other', { amount: 1n }),
    };
    const harness = await startTransactionalParticipant(
      database,
      (harness) => ({
        async run({ sku }, { client }) {
          await harness.insertEffect(client, 'any');
          return values[sku];
        },
      }),
      { rejections: { declined: z.object({ reason: z.string() }) } },
    );
    const getFailure = async (id, fields = {}) => {
      const { error, unsure } = await harness.sendAndWait(id, fields);
      return [error.code, error.details.issues[0].path, unsure];
    };
    expect(await getFailure('input', { input: { sku: 1 } })).toEqual(['invalid_input', 'sku', undefined]);
    expect(await getFailure('schema')).toEqual(['invalid_output', 'n', undefined]);
    expect(await getFailure('date')).toEqual(['invalid_output', 'n', undefined]);
    expect(await getFailure('details')).toEqual(['invalid_output', 'reason', undefined]);
    expect(await getFailure('bigint')).toEqual(['invalid_output', 'amount', undefined]);
    expect(await harness.getEffects('any')).toEqual([]);
    expect((await harness.sendAndWait('stripped')).output).toEqual({ n: 1 });
  });

  test('transforms apply once, and the wire carries the input form', async () => {
    const doubled = z.number().transform((n) => n * 2);
    const compensateArguments = [];
    const harness = await startTransactionalParticipant(
      database,
      () => ({ run: (input) => input + 1, compensate: (input, { output }) => compensateArguments.push(input, output) }),
      { input: doubled, output: z.number().transform((n) => n * 3) },
    );
    expect(await harness.sendAndWait('a', { input: 5 })).toMatchObject({ output: 11 });
    await harness.sendAndWait('a', { kind: 'undo', input: 5 });
    expect(compensateArguments).toEqual([10, 33]);
  });

  slowTest('a command with no handler is reported, and runs once one is deployed', async () => {
    const harness = await startTransactionalParticipant(database);
    await harness.send('a', { command: 'newer' });
    await expect.poll(() => harness.getReplies('a')[0]?.message).toBeDefined();
    expect(harness.getReplies('a')[0]).toMatchObject({
      outcome: 'retrying',
      message: expect.stringContaining('no handler for "newer"'),
    });
    await harness.service.stop();
    await startService(
      harness.createParticipant().handle(harness.defineCommand({ name: 'newer', effect: 'none' }), {
        run: (_, { attempt }) => ({ n: attempt }),
      }),
    );
    expect(await harness.waitForReply('a')).toMatchObject({ outcome: 'succeeded', output: { n: 1 } });
  });

  test('a malformed message becomes a dead letter with its bytes, and unusual headers cause no failure', async () => {
    const harness = await startTransactionalParticipant(database);
    const unusualHeaders = { id: `\0\ud800${'x'.repeat(9000)}`, correlationId: '\0', traceparent: '\0', time: 'never' };
    const malformedMessage = {
      ...harness.createMessage('malformed'),
      ...unusualHeaders,
      key: '\0',
      payload: Buffer.from([0, 255, 254]),
    };
    await harness.deliver(malformedMessage, malformedMessage, { ...harness.createMessage('a'), ...unusualHeaders });
    expect(await harness.waitForReply('a')).toMatchObject({ outcome: 'succeeded' });
    const deadLetters = await harness.service.deadLetters.list({ limit: 10 });
    expect(deadLetters).toMatchObject([{ side: 'inbox', reason: 'The payload is not JSON in UTF-8.' }]);
    expect((await harness.service.deadLetters.get(deadLetters[0].id)).message).toEqual(malformedMessage);
    await expect.poll(() => harness.service.metrics.metrics()).toMatch(/^sagabox_inbox_dead_letters\{.*\} 1$/m);
  });

  test('an invalid handler throws when it is registered', async () => {
    const harness = await createParticipantHarness(database);
    const participant = harness.createParticipant();
    const run = () => ({ n: 1 });
    expect(() => participant.handle(harness.defineCommand(), { run })).toThrow(/needs `compensate`/);
    expect(() => participant.handle(harness.defineCommand({ effect: 'none' }), { run, compensate: run })).toThrow(
      /would never run/,
    );
    expect(() => participant.handle(harness.defineCommand({ participant: 'other' }), { run, compensate: run })).toThrow(
      /addressed to/,
    );
    expect(() => participant.handle(harness.defineCommand(), { run, compensate: run, timeout: 5 })).toThrow(
      /"timeout"/,
    );
    participant.handle(harness.defineCommand(), { run, compensate: run });
    expect(() => participant.handle(harness.defineCommand(), { run, compensate: run })).toThrow(
      /already has a handler/,
    );
  });
});

import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, test, vi } from 'vitest';
import { startService } from '../../helpers/database.ts';
import { COMMAND_PATHS, createIds, createParticipantHarness, useSharedDatabase } from './harness.ts';

describe.each(COMMAND_PATHS)('with %s commands', (commandPath) => {
  const database = useSharedDatabase({}, commandPath);

  describe.each(['handle', 'handleExternal'])('with %s', (registerMethod) => {
    async function startParticipant(handler = {}) {
      const harness = await createParticipantHarness(database);
      const calls = [];
      const createHandlerFunction = (action) => async (input) => {
        calls.push(`${action} ${input.sku}`);
        return { n: 1 };
      };
      const service = await startService(
        harness.createParticipant()[registerMethod](harness.defineCommand(), {
          run: createHandlerFunction('run'),
          compensate: createHandlerFunction('undo'),
          ...handler,
        }),
      );
      const createOldMessage = (id, fields = {}) => ({
        ...harness.createMessage(id, fields),
        time: new Date(Date.now() - 600_000).toISOString(),
      });
      return {
        ...harness,
        calls,
        service,
        createOldMessage,
        restart: () => service.stop().then(() => service.start()),
      };
    }

    test.each(['fence', 'undo', 'close'])('a command does not start if its %s has arrived with it', async (kind) => {
      const harness = await startParticipant();
      await harness.deliver(harness.createMessage('a'), harness.createMessage('a', { kind }));
      expect(await harness.waitForReply('a')).toMatchObject({ outcome: 'not_run' });
      expect(harness.calls).toEqual([]);
    });

    test('an undo does not start if it has been closed in the same delivery', async () => {
      const harness = await startParticipant();
      await harness.sendAndWait('a');
      await harness.deliver(
        harness.createMessage('a', { kind: 'undo' }),
        harness.createMessage('a', { kind: 'close' }),
      );
      expect(await harness.waitForReply('a', 'undo')).toMatchObject({ outcome: 'undone' });
      expect(harness.calls).toEqual(['run a']);
    });

    test('fences at the end of a backlog stop the commands at its head', async () => {
      const harness = await startParticipant();
      const sagaIds = createIds(600);
      // The clock is stopped, so that the participant waits for its backlog however slow the machine is.
      const { clock } = harness.service.service;
      const clockSpy = vi.spyOn(clock, 'now').mockReturnValue(clock.now() - 9000);
      await harness.restart();
      await harness.deliver(...sagaIds.map((id) => harness.createOldMessage(id)), harness.createOldMessage('unfenced'));
      await sleep(200);
      await harness.deliver(...sagaIds.toReversed().map((id) => harness.createOldMessage(id, { kind: 'fence' })));
      clockSpy.mockRestore();
      expect(await harness.waitForReply('unfenced')).toMatchObject({ outcome: 'succeeded' });
      await expect.poll(() => harness.countRows('inbox_pending')).toBe(0);
      expect(harness.calls).toEqual(['run unfenced']);
    });

    test('a stored copy of a finished command gets a reply while its undo keeps failing', async () => {
      const harness = await startParticipant({ compensate: () => Promise.reject(new Error('down')) });
      await harness.sendAndWait('a');
      await harness.send('a', { kind: 'undo' });
      await harness.deliver(harness.createOldMessage('a'));
      expect(await harness.waitForReply('a', 'run', 1)).toMatchObject({ outcome: 'succeeded' });
    });

    test('a stored command waits for its stored fence', async () => {
      const harness = await startParticipant();
      const postponeFencesSql = `create function ${harness.schema}.postpone() returns trigger language plpgsql as $$ begin
        if new.queue like '% fence' then new.due_at := now() + interval '1 hour'; end if; return new; end $$;
      create trigger postpone before insert on ${harness.schema}.inbox_pending for each row execute function ${harness.schema}.postpone()`;
      await database.rows(postponeFencesSql);
      await harness.deliver(
        harness.createOldMessage('a'),
        harness.createOldMessage('b'),
        harness.createOldMessage('a', { kind: 'fence' }),
      );
      await harness.waitForReply('b');
      await database.rows(`update ${harness.schema}.inbox_pending set due_at = now() where queue like '% fence'`);
      expect(await harness.waitForReply('a')).toMatchObject({ outcome: 'not_run' });
      expect(harness.calls).toEqual(['run b']);
    });
  });
});

// One connection serves all the commands here, so each handler starts while the previous commit is in flight.
import { setTimeout as sleep } from 'node:timers/promises';
import pg from 'pg';
import { createOutbox, localTransport, Rejection } from 'sagabox';
import { describe, expect, onTestFinished, test } from 'vitest';
import { startService } from '../../helpers/database.ts';
import { createIds, createParticipantHarness, useSharedDatabase } from './harness.ts';

const POOL_OPTIONS = [{ pipeline: true }, { pipeline: false }, { pipeline: true, query_timeout: 50_000 }];

describe.each(POOL_OPTIONS)('consecutive handlers on one connection, with %o', (poolOptions) => {
  const database = useSharedDatabase({ ...poolOptions, max: 2 }, poolOptions.query_timeout ? 'delayed' : 'fresh');

  async function startParticipant(run) {
    const harness = await createParticipantHarness(database);
    const insertSql = `insert into ${harness.effectsTable} (saga, action) values ($1, $2)`;
    const handler = { retry: { attempts: 1 }, run: (_input, context) => run(context, insertSql, harness) };
    await startService(harness.createParticipant().handle(harness.defineCommand({ effect: 'none' }), handler));
    const sendAllAndWait = async (sagaIds) => {
      await harness.deliver(...sagaIds.map((id) => harness.createMessage(id)));
      return Promise.all(sagaIds.map((id) => harness.waitForReply(id)));
    };
    return { ...harness, sendAllAndWait };
  }

  const QUERY_STYLES = {
    values: (client, insertSql, id) => client.query(insertSql, [id, 'run']),
    named: (client, insertSql, id, name) => client.query({ name, text: insertSql, values: [id, 'run'] }),
    text: (client, insertSql, id) => client.query(insertSql.replace('$1, $2', `'${id}', 'run'`)),
    callback: (client, insertSql, id) => new Promise((resolve) => client.query(insertSql, [id, 'run'], resolve)),
    second: (client, insertSql, id) =>
      Promise.all([client.query('select $1', [1]), client.query(insertSql, [id, 'run'])]),
  };

  test.each(Object.keys(QUERY_STYLES))(
    'behind a failed commit, a query (%s) runs once, in its transaction',
    async (style) => {
      const calledIds = [];
      const harness = await startParticipant(async ({ client, sagaId }, insertSql, { effectsTable }) => {
        calledIds.push(sagaId);
        await QUERY_STYLES[style](client, insertSql, sagaId, effectsTable);
        if (sagaId.startsWith('twice')) await client.query(insertSql, [sagaId, 'run']);
        if (sagaId.startsWith('aborted')) await client.query('select 1 / 0').catch(() => {});
        if (sagaId.startsWith('rejected')) throw new Rejection('no');
        return { n: 1 };
      });
      await database.rows(`alter table ${harness.effectsTable} add unique (saga) deferrable initially deferred`);
      const behaviours = ['good', 'twice', 'rejected', 'twice', 'good', 'aborted', 'rejected', 'aborted', 'good'];
      const sagaIds = behaviours.map((behaviour, index) => `${behaviour}${index}`);
      const replies = await harness.sendAllAndWait(sagaIds);
      expect(replies.map(({ outcome }) => outcome)).toEqual(
        behaviours.map((behaviour) => (behaviour === 'good' ? 'succeeded' : 'failed')),
      );
      expect(await database.rows(`select saga from ${harness.effectsTable} order by saga`)).toEqual(
        ['good0', 'good4', 'good8'].map((saga) => ({ saga })),
      );
      expect(calledIds.toSorted()).toEqual(sagaIds.toSorted());
    },
  );

  test('the first query of each handler gets its own rows and errors', async () => {
    const circular = {};
    circular.self = circular;
    const harness = await startParticipant(async ({ client, sagaId }) => {
      const value = { zero: 0, circular }[sagaId] ?? Number(sagaId);
      return (await client.query('select 60 / $1::int as n', [value])).rows[0];
    });
    expect(await harness.sendAllAndWait(['2', 'zero', '3', 'circular', '4'])).toMatchObject([
      { output: { n: 30 } },
      { error: { details: { message: expect.stringContaining('division by zero') } } },
      { output: { n: 20 } },
      { error: { details: { message: expect.stringContaining('circular') } } },
      { output: { n: 15 } },
    ]);
  });

  test('a query that pg rejects fails its own handler only, also behind a failed commit', async () => {
    const harness = await startParticipant(async ({ client, sagaId }, insertSql) => {
      if (sagaId === 'typo') await client.query(insertSql, sagaId, 'run');
      await client.query(insertSql, [sagaId, sagaId === 'bigint' ? { n: 1n } : 'run']);
      if (sagaId === 'aborted') await client.query('select 1 / 0').catch(() => {});
      return { n: 1 };
    });
    expect(await harness.sendAllAndWait(['aborted', 'bigint', 'typo', 'good'])).toMatchObject([
      { outcome: 'failed' },
      { error: { details: { message: expect.stringContaining('BigInt') } } },
      { error: { details: { message: expect.stringContaining('callback is not a function') } } },
      { outcome: 'succeeded' },
    ]);
  });

  test('a handler may set its isolation level after a single command of another participant', async () => {
    const second = await startParticipant(async ({ client }) => {
      await client.query('set transaction isolation level serializable');
      return { n: 1 };
    });
    const first = await startParticipant(async ({ sagaId }) => {
      void second.send(sagaId);
      // Lets the second participant's command queue for the connection.
      await sleep(30);
      return { n: 1 };
    });
    for (const id of createIds(5)) {
      await first.sendAllAndWait([id]);
      expect(await second.waitForReply(id)).toMatchObject({ outcome: 'succeeded' });
    }
  });

  test('a first query that waits on a lock does not delay the reply to the previous command', async () => {
    const lockHolder = new pg.Client(database.url);
    await lockHolder.connect();
    onTestFinished(() => lockHolder.end());
    await lockHolder.query('select pg_advisory_lock(2)');
    const harness = await startParticipant(async ({ client, sagaId }) => {
      await client.query('select pg_advisory_xact_lock($1)', [sagaId]);
      return { n: 1 };
    });
    const [first, second] = ['1', '2'].map((id) => harness.send(id));
    await first;
    expect(await harness.waitForReply('1')).toMatchObject({ outcome: 'succeeded' });
    await expect
      .poll(() => database.rows(`select from ${harness.schema}.inbox_pending where identity like 'run "1:1" %'`))
      .toEqual([]);
    await lockHolder.query('select pg_advisory_unlock(2)');
    await second;
    expect(await harness.waitForReply('2')).toMatchObject({ outcome: 'succeeded' });
  });

  test('a handler may publish before its transaction has been confirmed', async () => {
    const outbox = await startService(
      createOutbox({ name: 'audit', pool: database.pool, transport: localTransport() }),
    );
    const harness = await startParticipant(async ({ client, sagaId }) => {
      await outbox.publish(client, { topic: 'audit', key: sagaId, type: 'Seen', data: {} });
      if (sagaId.endsWith('1')) throw new Rejection('no');
      return { n: 1 };
    });
    await harness.sendAllAndWait(createIds(3, 'a'));
    expect(await database.rows('select key from sagabox_audit.outbox order by key')).toEqual([
      { key: 'a0' },
      { key: 'a2' },
    ]);
  });

  test('a handler that has ended its own transaction cannot publish', async () => {
    const outbox = await startService(
      createOutbox({ name: 'escapes', pool: database.pool, transport: localTransport() }),
    );
    const harness = await startParticipant(async ({ client, sagaId }) => {
      await client.query('select 1');
      await pg.Client.prototype.query.call(client, 'commit');
      await outbox.publish(client, { topic: 'audit', key: sagaId, type: 'Seen', data: {} });
      return { n: 1 };
    });
    expect(await harness.sendAllAndWait(['a'])).toMatchObject([{ outcome: 'failed' }]);
    expect(await database.rows('select key from sagabox_escapes.outbox')).toEqual([]);
  });

  test('a handler whose connection is lost during the previous commit has no attempt counted', async () => {
    const harness = await startParticipant(async ({ client, sagaId }, insertSql) => {
      await client.query(insertSql, [sagaId, 'run']);
      return { n: 1 };
    });
    await database.rows(`create sequence ${harness.schema}.commit_count;
      create function ${harness.schema}.terminate_once() returns trigger language plpgsql as $$ begin
        if nextval('${harness.schema}.commit_count') = 1 then perform pg_terminate_backend(pg_backend_pid()); end if; return null; end $$;
      create constraint trigger terminate_once after insert on ${harness.effectsTable} initially deferred
      for each row execute function ${harness.schema}.terminate_once()`);
    expect(await harness.sendAllAndWait(['a', 'b'])).toMatchObject([
      { outcome: 'succeeded' },
      { outcome: 'succeeded' },
    ]);
    expect([await harness.getEffects('a'), await harness.getEffects('b')]).toEqual([['run'], ['run']]);
  });
});

import { defineStoredFunction, type StoredFunction } from '../../shared/postgres/stored-function.ts';
import type { Status } from '../core/record.ts';
import { buildSagaSignalIdsSql } from './waiting-signals.ts';

/** What a sender checks about a saga before it sends a signal. */
export interface SignalTarget {
  /** The position of the saga's id in the argument `ids`, from 1. */
  ordinal: number;
  saga: string;
  version: number;
  status: Status;
  /** The signals in the saga's queue, plus the messages in its mailbox. */
  queued_count: number;
  /** A signal with the same key was accepted before. */
  is_key_used: boolean;
  /** Signals that were sent to one of its business keys have not been delivered yet. */
  has_waiting_signals: boolean;
}

export function buildFindTargetsFunction(schema: string): StoredFunction {
  return defineStoredFunction(schema, {
    name: 'find_signal_targets',
    args: ['ids text[]', 'signal_keys text[]'],
    returns: `table (ordinal bigint, saga text, version int, status text, queued_count bigint, is_key_used boolean,
      has_waiting_signals boolean)`,
    volatility: 'stable',
    body: `
begin
  return query
  select i.ordinal, t.saga, t.version, t.status,
    t.waiting_signals + (select count(*) from ${schema}.mailbox m where m.saga_id = i.id),
    exists (select from ${schema}.signal_keys k where k.saga_id = i.id and k.key = i.key offset 0),
    exists (${buildSagaSignalIdsSql(schema, 't')})
  from unnest(ids, signal_keys) with ordinality as i (id, key, ordinal),
    lateral (select * from ${schema}.sagas t where t.id = i.id limit 1) t;
end`,
  });
}

/** The function returns false if `signal_key` has been used. It never locks the saga's row. */
export function buildEnqueueFunction(schema: string): StoredFunction {
  return defineStoredFunction(schema, {
    name: 'enqueue_message',
    args: ['target_id text', 'signal_key text', 'message json'],
    returns: 'boolean',
    body: `
begin
  if signal_key is not null then
    insert into ${schema}.signal_keys (saga_id, key) values (target_id, signal_key) on conflict do nothing;
    if not found then return false; end if;
  end if;
  insert into ${schema}.mailbox (saga_id, due_at, input) values (target_id, now(), message);
  return true;
end`,
  });
}

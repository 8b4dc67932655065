import type { SchemaModule } from '../../postgres/migrate.ts';
import { defineStoredFunction, type StoredFunction } from '../../postgres/stored-function.ts';
import {
  buildHorizonCheckSql,
  buildHorizonSql,
  buildHorizonTableSql,
  type DedupeTable,
} from '../inbox/dedupe-retention.ts';

/** A row's retention starts when its event is handled, so the horizon does not pass a consumer that reads old events. */
export const PROCESSED_EVENTS: DedupeTable = {
  table: 'processed_events',
  keyColumn: 'identity',
  timeColumn: 'sent_at',
};

export interface SubscriberSchema extends SchemaModule {
  lookupFunction: StoredFunction;
  claimFunction: StoredFunction;
}

export function createSubscriberSchema(schema: string): SubscriberSchema {
  const events = `${schema}.${PROCESSED_EVENTS.table}`;
  const lookupFunction = defineStoredFunction(schema, {
    name: 'events_lookup',
    args: ['identities text[]'],
    returns: 'table (processed json, purged_before int8)',
    volatility: 'stable',
    body: `
begin
  return query select to_json(array(
      select json_build_array(identity, sent_at, digest) from ${events} where identity = any (identities))),
    ${buildHorizonSql(schema, PROCESSED_EVENTS)};
end`,
  });
  const claimFunction = defineStoredFunction(schema, {
    name: 'events_claim',
    args: ['new_identity text', 'new_sent_at int8', 'new_keep_from int8', 'checked_time int8', 'new_digest text'],
    returns: 'void',
    readsTables: false,
    body: `
begin
  insert into ${events} (identity, sent_at, keep_from, digest) values (new_identity, new_sent_at, new_keep_from, new_digest);
  ${buildHorizonCheckSql(schema, PROCESSED_EVENTS, 'checked_time')};
end`,
  });
  return {
    name: 'subscriber',
    migrations: [
      `create table ${events} (
  identity text collate "C" primary key,
  sent_at bigint not null,
  keep_from bigint not null
);
${buildHorizonTableSql(schema, PROCESSED_EVENTS)}`,
      `alter table ${events} add column digest text`,
    ],
    functions: [lookupFunction, claimFunction],
    lookupFunction,
    claimFunction,
  };
}

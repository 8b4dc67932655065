import type pg from 'pg';
import { mapMissingSchemaError } from '../messaging/outbox/outgoing-event.ts';
import { MAX_PAGE_BYTES } from '../messaging/outbox/reader.ts';
import type { CallerTransaction } from '../postgres/caller-transaction.ts';
import { defineStoredFunction, type StoredFunction } from '../postgres/stored-function.ts';
import type { ServiceContext } from '../service/context.ts';

const MAX_PAGE_EVENTS = 400;

export interface StoredEvent<Data = unknown> {
  /** The position in its stream, counting from 1. */
  version: number;
  type: string;
  data: Data;
  /** The version of the schema of `data`. */
  dataVersion: number;
  /** Also the id of its message. */
  id: string;
  /** RFC 3339. */
  time: string;
  correlationId: string | null;
  causationId: string | null;
}

export interface ReadOptions {
  /** Only events with a higher version. */
  after?: number | undefined;
  limit?: number | undefined;
  /** Reads in this transaction, and so includes its uncommitted appends. */
  tx?: CallerTransaction | undefined;
}

/** The fields of a `StoredEvent`, from a row `o`. */
export const EVENT_COLUMNS = [
  { name: 'version', type: 'int', sql: 'o.version' },
  { name: 'type', type: 'text', sql: 'o.type' },
  { name: 'data', type: 'json', sql: 'o.data' },
  { name: 'dataVersion', type: 'int', sql: 'o.data_version' },
  { name: 'id', type: 'text', sql: 'o.id' },
  { name: 'time', type: 'text', sql: 'o.time' },
  { name: 'correlationId', type: 'text', sql: 'o.correlation_id' },
  { name: 'causationId', type: 'text', sql: 'o.causation_id' },
] as const;

interface StreamPage {
  streamVersion: number;
  /** The snapshot that the events follow, if one was requested and found. */
  snapshot: { version: number; state: unknown } | null;
  events: StoredEvent[];
}

/** Reads a stream in pages of bounded size. */
export class StreamReader {
  readonly readFunction: StoredFunction;
  readonly #service: ServiceContext;

  constructor(service: ServiceContext) {
    const { schema } = service.db;
    this.#service = service;
    this.readFunction = defineStoredFunction(schema, {
      name: 'events_read',
      args: [
        'target_stream text',
        'after_version int',
        'max_rows int',
        'reducer_name text',
        'reducer_fingerprint text',
      ],
      returns: 'json',
      volatility: 'stable',
      settings: ['enable_bitmapscan = off', 'enable_sort = off'],
      body: `
declare
  snapshot json;
  base_version int := after_version;
begin
  if reducer_name is not null then
    select json_build_object('version', version, 'state', state), version into snapshot, base_version
    from ${schema}.snapshots where stream = target_stream and reducer = reducer_name and fingerprint = reducer_fingerprint;
    base_version := coalesce(base_version, after_version);
  end if;
  return json_build_object('snapshot', snapshot,
    'streamVersion', coalesce((select version from ${schema}.streams where stream = target_stream), 0),
    'events', (select coalesce(json_agg(e), '[]') from (
      select ${EVENT_COLUMNS.map(({ name, sql }) => `${sql} as "${name}"`).join(', ')}
      from (select *, sum(bytes) over (order by version rows unbounded preceding) - bytes as bytes_before
        from ${schema}.events where stream = target_stream and version > base_version order by version limit max_rows) o
      where bytes_before < ${MAX_PAGE_BYTES} order by o.version) e));
end`,
    });
  }

  /** Ends at the version that the stream had when the first page was read, even if it grows meanwhile. */
  async *readPages(
    stream: string,
    { after = 0, limit = Number.POSITIVE_INFINITY }: ReadOptions,
    client: pg.ClientBase | undefined,
    reducer?: { name: string; fingerprint: string },
  ): AsyncGenerator<StreamPage> {
    if (!client) await this.#service.prepare();
    const firstPageSize = Math.min(limit, MAX_PAGE_EVENTS);
    let page = await this.#readPage([stream, after, firstPageSize, reducer?.name, reducer?.fingerprint], client);
    const endVersion = Math.min(page.streamVersion, after + limit);
    for (;;) {
      const lastVersion = page.events.at(-1)?.version ?? endVersion;
      yield page;
      if (lastVersion >= endVersion) return;
      const pageSize = Math.min(endVersion - lastVersion, MAX_PAGE_EVENTS);
      page = await this.#readPage([stream, lastVersion, pageSize, null, null], client);
    }
  }

  async #readPage(values: unknown[], client: pg.ClientBase | undefined): Promise<StreamPage> {
    const query = this.#service.db.query<{ result: StreamPage }>(this.readFunction, values, { client });
    const [row] = await mapMissingSchemaError(this.#service, query);
    return (row as { result: StreamPage }).result;
  }
}

// Subclasses of pg's `Query` that send a `StatementBatch` through a client and route the server's responses to it.
import type pg from 'pg';
import type { StatementBatch } from './statement-batch.ts';

export interface PipelineResult {
  /** The number of statements that succeeded. The server skips all statements after a failed one. */
  completedCount: number;
  error?: unknown;
}

export type ResultListener = (result: PipelineResult) => void;

export type QueryConstructorArgs = [
  config: string | pg.QueryConfig,
  values: unknown,
  callback: (error: Error | undefined, result: unknown) => void,
];

/**
 * To add an SQL comment, OpenTelemetry's instrumentation replaces a query whose `name` is undefined by a plain copy,
 * which would drop its batch. To pg and Postgres, an empty name is the same as none.
 */
const UNNAMED = '';

type RowDescription = { fields: pg.FieldDef[] };
type DataRow = { fields: (string | null)[] };

/** pg's `Query`, with the private methods that a client calls on it. */
declare class Query implements pg.Submittable {
  name: string | undefined;
  constructor(...args: QueryConstructorArgs);
  submit(connection: pg.Connection): void;
  handleRowDescription(message: RowDescription): void;
  handleDataRow(message: DataRow): void;
  handleCommandComplete(message: unknown, connection: pg.Connection): void;
  handleError(error: Error, connection: pg.Connection): void;
}

interface QueryClasses {
  /** Sends a batch that ends in `Sync`. Instrumentation of pg reports `text` as its SQL. */
  BatchQuery: new (
    batch: StatementBatch,
    text: string,
    onResult: ResultListener,
  ) => Query;
  /** Sends a batch that does not end in `Sync`, followed by an ordinary query. */
  PrefixedQuery: new (
    batch: StatementBatch,
    onResult: ResultListener,
    ...args: QueryConstructorArgs
  ) => Query;
}

function defineQueryClasses(BaseQuery: typeof Query): QueryClasses {
  class BatchQuery extends BaseQuery {
    readonly #batch: StatementBatch;

    constructor(batch: StatementBatch, text: string, onResult: ResultListener) {
      super(text, undefined, (error) =>
        onResult({ completedCount: batch.completedCount, error: error ?? batch.parseError }),
      );
      this.name = UNNAMED;
      this.#batch = batch;
    }

    override submit({ stream }: pg.Connection): void {
      this.#batch.writeTo(stream);
    }

    override handleRowDescription({ fields }: RowDescription): void {
      this.#batch.setColumns(fields);
    }

    override handleDataRow({ fields }: DataRow): void {
      this.#batch.addRow(fields);
    }

    override handleCommandComplete(): void {
      this.#batch.completeStatement();
    }
  }

  class PrefixedQuery extends BaseQuery {
    readonly #batch: StatementBatch;
    readonly #onResult: ResultListener;
    #state: 'waiting' | 'submitting' | 'failed' = 'waiting';

    constructor(batch: StatementBatch, onResult: ResultListener, ...[config, values, callback]: QueryConstructorArgs) {
      // pg copies a config object by its property descriptors, which takes as long as the rest of sending the query.
      const plainConfig = isPlainConfig(config) ? config : undefined;
      super(plainConfig?.text ?? config, values ?? plainConfig?.values, callback);
      this.name = plainConfig?.name ?? this.name ?? UNNAMED;
      this.#batch = batch;
      this.#onResult = onResult;
    }

    override submit(connection: pg.Connection): void {
      connection.stream.cork();
      this.#batch.writeTo(connection.stream);
      this.#state = 'submitting';
      super.submit(connection);
      this.#state = 'waiting';
      connection.stream.uncork();
    }

    override handleRowDescription(message: RowDescription): void {
      if (this.#batch.isComplete) super.handleRowDescription(message);
      else this.#batch.setColumns(message.fields);
    }

    override handleDataRow(message: DataRow): void {
      if (this.#batch.isComplete) super.handleDataRow(message);
      else this.#batch.addRow(message.fields);
    }

    override handleCommandComplete(message: unknown, connection: pg.Connection): void {
      const batch = this.#batch;
      if (batch.isComplete) {
        super.handleCommandComplete(message, connection);
        return;
      }
      batch.completeStatement();
      if (batch.isComplete && this.#state !== 'failed') this.#onResult({ completedCount: batch.completedCount });
    }

    override handleError(error: Error, connection: pg.Connection): void {
      if (this.#state === 'failed') return;
      // An error during `submit` means that pg could not serialize a parameter of the query. The batch is unaffected.
      if (this.#batch.isComplete || this.#state === 'submitting') {
        super.handleError(error, connection);
        return;
      }
      this.#state = 'failed';
      this.#onResult({ completedCount: this.#batch.completedCount, error });
    }
  }

  return { BatchQuery, PrefixedQuery };
}

/** Whether `config` is a plain object with no properties other than `name`, `text` and `values`. */
function isPlainConfig(config: string | pg.QueryConfig): config is pg.QueryConfig {
  if (typeof config === 'string') return false;
  for (const key in config) if (key !== 'name' && key !== 'text' && key !== 'values') return false;
  return config.constructor === Object;
}

const classesByBase = new WeakMap<typeof Query, QueryClasses>();

/** The subclasses for the copy of pg that created `client`. With `pipeline: true` a client accepts no others. */
export function getQueryClasses(client: pg.ClientBase): QueryClasses {
  return classesByBase.getOrInsertComputed(Reflect.get(client.constructor, 'Query'), defineQueryClasses);
}

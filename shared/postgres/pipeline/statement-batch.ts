import type { Writable } from 'node:stream';
import pg from 'pg';
import { serialize } from 'pg-protocol';
import { typeParsers } from '../type-parsers.ts';
import { joinSmallChunks, type Parameter, serializeBind } from './bind-message.ts';
import { getConnection, watchDeallocation } from './connection.ts';

export interface Statement {
  /** A named statement is parsed only once per connection. */
  name?: string | undefined;
  text: string;
  values?: unknown[] | undefined;
  /** Receives the result rows as soon as this statement has succeeded. */
  onRows?: ((rows: never[]) => void) | undefined;
}

interface Column {
  name: string;
  parse(text: string): unknown;
}

/** Converts a query parameter as pg does. */
export const serializeParameter: (value: unknown) => Parameter = Reflect.get(pg, 'utils')?.prepareValue;

/** The result columns of each connection's prepared statements, by name. pg tracks its own statements separately. */
const preparedByConnection = new WeakMap<pg.Connection, Map<string, Column[]>>();

function getPreparedColumns(client: pg.ClientBase): Map<string, Column[]> {
  return preparedByConnection.getOrInsertComputed(getConnection(client), () => {
    const preparedColumns = new Map<string, Column[]>();
    watchDeallocation(client, () => preparedColumns.clear());
    return preparedColumns;
  });
}

/** The `Bind` and `Execute` messages of prepared statements that have no parameters, such as `commit`, by name. */
const executionMessages = new Map<string, Buffer>();

function serializeExecution(statement: string): Buffer {
  return Buffer.concat([...serializeBind(statement, []), serialize.execute()]);
}

/** Serializes statements as messages of the extended query protocol, and collects the server's responses. */
export class StatementBatch {
  completedCount = 0;
  /** The first error that a column's type parser threw. */
  parseError: unknown;
  readonly #chunks: Buffer[];
  readonly #statements: readonly Statement[];
  readonly #preparedColumns: Map<string, Column[]>;
  #columns: Column[] | undefined;
  #rows: unknown[] = [];

  /** `finalMessage` is `Sync` or `Flush`. Without one, the server responds when it has run a later query. */
  constructor(client: pg.ClientBase, statements: readonly Statement[], finalMessage?: Buffer) {
    this.#statements = statements;
    this.#preparedColumns = getPreparedColumns(client);
    const messages: Buffer[] = [];
    for (const { name, text, values } of statements) {
      const statement = name ? `sagabox_${name}` : '';
      const isPrepared = name !== undefined && this.#preparedColumns.has(name);
      if (isPrepared && !values) {
        messages.push(executionMessages.getOrInsertComputed(name, () => serializeExecution(statement)));
        continue;
      }
      // The server may still have the name from an earlier batch, in which Parse succeeded and Execute failed.
      if (name && !isPrepared) messages.push(serialize.close({ type: 'S', name: statement }));
      if (!isPrepared) messages.push(serialize.parse({ name: statement, text }));
      messages.push(...serializeBind(statement, values?.map((value) => serializeParameter(value)) ?? []));
      if (!isPrepared) messages.push(serialize.describe({ type: 'P' }));
      messages.push(serialize.execute());
    }
    if (finalMessage) messages.push(finalMessage);
    this.#chunks = joinSmallChunks(messages);
  }

  writeTo(stream: Writable): void {
    if (!stream.writable) return;
    stream.cork();
    for (const chunk of this.#chunks) stream.write(chunk);
    stream.uncork();
  }

  get isComplete(): boolean {
    return this.completedCount === this.#statements.length;
  }

  setColumns(fields: pg.FieldDef[]): void {
    this.#columns = fields.map(({ name, dataTypeID }) => ({ name, parse: typeParsers.getTypeParser(dataTypeID) }));
  }

  addRow(fields: (string | null)[]): void {
    const { name = '', onRows } = this.#statements[this.completedCount] as Statement;
    if (!onRows) return;
    this.#columns ??= this.#preparedColumns.get(name) as Column[];
    const row: Record<string, unknown> = {};
    try {
      for (let i = 0; i < fields.length; i++) {
        const column = this.#columns[i] as Column;
        const text = fields[i] as string | null;
        row[column.name] = text === null ? null : column.parse(text);
      }
    } catch (error) {
      this.parseError ??= error;
    }
    this.#rows.push(row);
  }

  completeStatement(): void {
    const { name, onRows } = this.#statements[this.completedCount++] as Statement;
    if (name && !this.#preparedColumns.has(name)) this.#preparedColumns.set(name, this.#columns ?? []);
    this.#columns = undefined;
    if (!onRows || this.parseError) return;
    onRows(this.#rows as never[]);
    this.#rows = [];
  }
}

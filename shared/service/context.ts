import type { Registry } from 'prom-client';
import type { DatabaseClock } from '../postgres/clock.ts';
import type { Database } from '../postgres/database.ts';
import type { SchemaModule } from '../postgres/migrate.ts';
import type { Logger } from '../telemetry/log.ts';
import type { Timeouts } from './timeouts.ts';

/** A part of a service that is started and stopped with it, such as its relay or its inbox. */
export interface Component {
  /** The tables and stored functions that the service migrates for this component. */
  storage?: SchemaModule | SchemaModule[];
  /** Runs once, when the schema is up to date, even in a process that never starts the service. It must run no DDL. */
  prepare?(): Promise<void>;
  start?(): Promise<void> | void;
  /** Finishes its running work. `deadline` aborts after `stopTimeoutMs`, and unfinished work must then be released. */
  stop?(deadline: AbortSignal): Promise<void> | void;
  /** The reason why the component is not making progress, or `undefined` if it is. */
  getReadinessError?(): string | undefined;
}

/** The resources that the components of one orchestrator, participant, outbox or subscriber share. */
export interface ServiceContext {
  readonly name: string;
  readonly db: Database;
  readonly clock: DatabaseClock;
  readonly log: Logger;
  readonly metrics: Registry;
  readonly timeouts: Timeouts;
  readonly running: boolean;
  /** Components start in the order added and stop in reverse, so add the outbox before the components that write to it. */
  add<C extends Component>(component: C): C;
  /** Checks once that the schema is up to date, without changing it. Waits for the migration of a pending `start()`. */
  prepare(): Promise<void>;
}

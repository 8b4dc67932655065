import type pg from 'pg';
import { z } from 'zod';
import type { Logger } from '../telemetry/log.ts';
import { DEFAULT_TIMEOUTS, type Timeouts } from './timeouts.ts';

/** The options of every service that do not concern messaging. */
export interface LifecycleOptions {
  name: string;
  /** Any pg pool. The application owns it: `stop()` does not end it. */
  pool?: pg.Pool | undefined;
  /** An alternative to `pool`: Sagabox opens a pool with its own settings. */
  connectionString?: string | undefined;
  /** The Postgres schema that holds this service's tables. Default `sagabox_<name>`. */
  schema?: string | undefined;
  /** With `false`, `start()` only checks that the schema is up to date. */
  migrate?: boolean | undefined;
  /** How long `stop()` waits for running work before it releases that work to other replicas. Default 10 s. */
  stopTimeoutMs?: number | undefined;
  /** A pino logger, or one with the same methods. */
  logger?: Logger | undefined;
  /** @internal */
  timeouts?: Partial<Timeouts> | undefined;
}

/** A zod schema for an object that has `method`. `expected` describes that object in the error message. */
export function objectWithMethod(method: string, expected: string): z.ZodType {
  return z.custom((value) => typeof Object(value)[method] === 'function', `Expected ${expected}`);
}

/** The schema is strict, so that a misspelled option is an error. */
export const lifecycleOptions: z.ZodObject = z.strictObject({
  name: z.string(),
  pool: objectWithMethod('connect', 'a pg.Pool').optional(),
  connectionString: z.string().trim().min(1).optional(),
  schema: z.string().optional(),
  migrate: z.boolean().optional(),
  stopTimeoutMs: z.number().min(0).optional(),
  logger: objectWithMethod('child', 'a pino-compatible logger').optional(),
  timeouts: z.partialRecord(z.enum(Object.keys(DEFAULT_TIMEOUTS)), z.int().min(1)).optional(),
});

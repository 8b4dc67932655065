import pino from 'pino';
import { runDetached } from '../util/async-context.ts';

/** The part of pino that Sagabox uses. Payloads are never logged, and errors only through `formatError`. */
export interface Logger {
  debug(fields: object, message: string): void;
  info(fields: object, message: string): void;
  warn(fields: object, message: string): void;
  error(fields: object, message: string): void;
  child(fields: object): Logger;
}

/** Wraps `logger` so that no line takes fields from the async context of an unrelated request. */
export function detachLogger(logger: Logger): Logger {
  return {
    debug: (fields, message) => runDetached(() => logger.debug(fields, message)),
    info: (fields, message) => runDetached(() => logger.info(fields, message)),
    warn: (fields, message) => runDetached(() => logger.warn(fields, message)),
    error: (fields, message) => runDetached(() => logger.error(fields, message)),
    child: (fields) => detachLogger(logger.child(fields)),
  };
}

let defaultLogger: Logger | undefined;

/** Logs warnings and errors to standard error, which leaves standard output to the application. */
export function getDefaultLogger(): Logger {
  defaultLogger ??= pino(
    { name: 'sagabox', level: process.env.SAGABOX_LOG?.trim().toLowerCase() || 'warn' },
    process.stderr,
  );
  return defaultLogger;
}

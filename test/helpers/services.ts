import { fileURLToPath } from 'node:url';
import { onTestFinished } from 'vitest';
import {
  createTempDirectory,
  launchScript,
  startKafka,
  startPostgres,
  startProxy,
} from '../../scripts/services/index.ts';

export const ROOT = fileURLToPath(new URL('../..', import.meta.url));

function closeAfterTest(service) {
  onTestFinished(() => service.close());
  return service;
}

/** Starts a private Postgres cluster, which the current test may crash or configure. */
export const startTestPostgres = async (options = {}) => closeAfterTest(await startPostgres(options));

/** Starts a private Kafka cluster, which the current test may kill or configure. */
export const startTestKafka = async (options = {}) => closeAfterTest(await startKafka(options));

/** Starts a proxy to the loopback port `port`, for the current test. */
export const startTestProxy = async (port) => closeAfterTest(await startProxy(port));

/** Creates an empty directory that is deleted when the current test ends. */
export function createTestDirectory(parent = undefined) {
  const directory = createTempDirectory('test', parent);
  onTestFinished(directory.remove);
  return directory.path;
}

/** Runs a TypeScript file as a child process, and kills it when the current test ends. */
export function launchTestScript(file, { args = [], ...options } = {}) {
  const program = launchScript(file, args, options);
  onTestFinished(async () => void (await program.kill()));
  return program;
}

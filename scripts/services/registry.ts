import { readdir } from 'node:fs/promises';
import { join } from 'node:path';
import { getCachedDirectory } from './cache.ts';
import { JAVA_INSTALL_HINT, SMALL_JVM_FLAGS } from './kafka.ts';
import { fetchMavenArtifacts } from './maven.ts';
import { findFreePort, LOOPBACK } from './ports.ts';
import { Program, runProgram } from './process.ts';

const APICURIO_VERSION = '2.3.1.Final';

export interface Registry {
  /** The base URL of the Confluent-compatible API. */
  url: string;
  port: number;
  close(): Promise<void>;
}

/** Starts Apicurio Registry on loopback, with in-memory storage. */
export async function startRegistry(): Promise<Registry> {
  const jar = join(await fetchApicurio(), `apicurio-registry-app-${APICURIO_VERSION}-runner.jar`);
  const port = await findFreePort();
  // Apicurio checks no compatibility by default. BACKWARD is the default of Confluent's registry.
  const compatibilityFlag = '-Dregistry.rules.global.compatibility=BACKWARD';
  const settings = [`-Dquarkus.http.host=${LOOPBACK}`, `-Dquarkus.http.port=${port}`, compatibilityFlag];
  const program = new Program('java', [...SMALL_JVM_FLAGS, ...settings, '-jar', jar], { install: JAVA_INSTALL_HINT });
  const close = async (): Promise<void> => void (await program.kill());
  await program.waitFor(/Listening on/).catch(async (error: unknown) => {
    await close();
    throw error;
  });
  return { url: `http://${LOOPBACK}:${port}/apis/ccompat/v6`, port, close };
}

function fetchApicurio(): Promise<string> {
  return getCachedDirectory(`apicurio-${APICURIO_VERSION}`, async (buildDirectory) => {
    const artifact = `io.apicurio:apicurio-registry-app:${APICURIO_VERSION}:tar.gz:all`;
    const artifactDirectory = await fetchMavenArtifacts([artifact], { transitive: false });
    const [archive = ''] = await readdir(artifactDirectory);
    await runProgram('tar', ['-xzf', join(artifactDirectory, archive)], { cwd: buildDirectory });
    return buildDirectory;
  });
}

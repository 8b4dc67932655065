import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { getCachedDirectory, hashCacheKey } from './cache.ts';
import { runProgram } from './process.ts';

const MAVEN_INSTALL_HINT = 'Maven 3.10 or later (https://maven.apache.org)';

/**
 * Returns the directory that contains `artifacts`, which are downloaded on first use. Each is `group:artifact:version`,
 * optionally followed by `:type` and `:classifier`. `transitive: false` omits their dependencies.
 */
export function fetchMavenArtifacts(artifacts: string[], { transitive = true } = {}): Promise<string> {
  const pom = `<project><modelVersion>4.0.0</modelVersion>
<groupId>sagabox</groupId><artifactId>cache</artifactId><version>1</version>
<dependencies>${artifacts.map((artifact) => buildDependencyXml(artifact, transitive)).join('')}</dependencies></project>`;
  const name = `${artifacts[0]?.split(':').slice(1, 3).join('-')}-${hashCacheKey(pom)}`;
  return getCachedDirectory(name, async (buildDirectory) => {
    await writeFile(join(buildDirectory, 'pom.xml'), pom);
    const args = ['-B', '-q', 'dependency:copy-dependencies', '-DoutputDirectory=out', '-DincludeScope=runtime'];
    await runProgram('mvn', args, { cwd: buildDirectory, install: MAVEN_INSTALL_HINT });
    return join(buildDirectory, 'out');
  });
}

function buildDependencyXml(artifact: string, transitive: boolean): string {
  const tags = ['groupId', 'artifactId', 'version', 'type', 'classifier'];
  const fields = artifact.split(':').map((value, i) => `<${tags[i]}>${value}</${tags[i]}>`);
  const exclusions = '<exclusions><exclusion><groupId>*</groupId><artifactId>*</artifactId></exclusion></exclusions>';
  return `<dependency>${fields.join('')}${transitive ? '' : exclusions}</dependency>`;
}

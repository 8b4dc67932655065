import { SagaboxError } from '../../shared/util/errors.ts';
import type { Saga } from './saga.ts';

/** The saga definitions that one process can run: those given to the constructor, and their child sagas. */
export class Catalog {
  readonly all: Saga[] = [];
  /** Versions whose structure another replica has replaced. `get` omits them, so this process does not run them. */
  outdated: ReadonlySet<Saga> = new Set();
  readonly #byName = new Map<string, Map<number, Saga>>();

  constructor(sagas: readonly Saga[]) {
    for (const saga of sagas) this.#add(saga);
  }

  get(name: string, version: number): Saga | undefined {
    const saga = this.#byName.get(name)?.get(version);
    return saga && this.outdated.has(saga) ? undefined : saga;
  }

  getLatest(name: string): Saga | undefined {
    const versions = this.#byName.get(name);
    return versions?.get(Math.max(...versions.keys()));
  }

  #add(saga: Saga): void {
    const existing = this.get(saga.name, saga.version);
    if (existing === saga) return;
    if (existing) {
      throw new SagaboxError(
        'invalid_definition',
        `Two different sagas are both "${saga.name}" version ${saga.version}; give one another name or version.`,
      );
    }
    this.#byName.getOrInsert(saga.name, new Map()).set(saga.version, saga);
    this.all.push(saga);
    for (const { child } of saga.steps) if (child) this.#add(child);
  }
}

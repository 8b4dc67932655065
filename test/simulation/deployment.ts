import { Catalog } from '../../orchestrator/definition/catalog.ts';
import { buildSaga } from './build-saga.ts';
import { CONTRACTS } from './commands.ts';

export const ROOT_IDS = ['r', 's', 't'];

/** The saga definitions of one chart, in each release. They are slow to build, so many histories share them. */
export class Deployment {
  hasBug = true;
  #chart;
  #catalogs = {};
  #cluster;

  constructor(chart) {
    this.#chart = chart;
  }

  /** Prepares for a history on `cluster`. */
  attach(cluster) {
    this.#cluster = cluster;
    this.hasBug = true;
  }

  getSaga(name, release) {
    this.#catalogs[release] ??= new Catalog([buildSaga(this.#chart, this, { contract: CONTRACTS[release] })]);
    return this.#catalogs[release].get(name, 1);
  }

  /** Each root rotates the keys by its index, so that two roots take them in opposite orders. */
  getExclusiveKey(token, keyIndex) {
    const { keyCount, rootsHaveKeys } = this.#cluster.schedule;
    if (keyIndex === undefined && !rootsHaveKeys) return undefined;
    const key = `key-${((keyIndex ?? 0) + ROOT_IDS.indexOf(token[0])) % keyCount}`;
    this.#cluster.invariants.exclusiveKeys.recordKey(token, key);
    return key;
  }

  onSignalGuard(event, context) {
    this.#cluster.invariants.signals.recordGuardCall(event, context);
  }
}

import assert from 'node:assert/strict';

const CONTRACT_FAILURES = ['invalid_input', 'invalid_output'];

/** Every simulated value fits the new contract, so a replica of the old release must never fail a step or a saga. */
export class ContractInvariants {
  constructor(cluster) {
    this.cluster = cluster;
  }

  checkDecision({ id, record, history }) {
    if (record.contractWait) this.cluster.recordSituation('orchestrator_contract_mismatch');
    for (const entry of history) {
      const code = (entry.error ?? entry.failure)?.code;
      if (CONTRACT_FAILURES.includes(code)) assert.fail(`contracts: a valid value failed ${id} with ${code}`);
    }
  }
}

import { randomUUID } from 'node:crypto';
import { BackgroundLoop } from '../../shared/service/background-loop.ts';
import type { Component, ServiceContext } from '../../shared/service/context.ts';
import type { Catalog } from '../definition/catalog.ts';
import { deleteReplica, recordHeartbeat, registerVersions } from '../store/versions.ts';

const HEARTBEATS_PER_TIMEOUT = 6;

/** Keeps this process's row in `replicas`, which lists the saga versions that it runs, and sets `catalog.outdated`. */
export function createReplicaHeartbeat(service: ServiceContext, catalog: Catalog): Component {
  const replicaId = randomUUID();
  const intervalMs = service.timeouts.replicaHeartbeatMs / HEARTBEATS_PER_TIMEOUT;
  const getReadinessError = (): string | undefined => {
    const [saga] = catalog.outdated;
    if (!saga) return undefined;
    return `Another replica has changed saga "${saga.name}" under version ${saga.version}, so this replica does not run that version`;
  };
  const loop = new BackgroundLoop('The replica heartbeat', service, async () => {
    const previousError = getReadinessError();
    // A structure can have been replaced if this replica's heartbeat timed out, as in a network partition.
    catalog.outdated = new Set(await recordHeartbeat(service.db, catalog.all, replicaId));
    const error = getReadinessError();
    if (error && error !== previousError) service.log.error({}, error);
    return intervalMs;
  });
  return {
    getReadinessError,
    async start() {
      await registerVersions(service, catalog.all, replicaId);
      catalog.outdated = new Set();
      loop.start(intervalMs);
    },
    async stop() {
      await loop.stop();
      // If the delete fails, the row expires.
      await deleteReplica(service.db, replicaId).catch(() => {});
    },
  };
}

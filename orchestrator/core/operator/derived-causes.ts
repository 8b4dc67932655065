import { type Cause, type Diagnosis, formatVersionSubject, RECOMMENDATIONS } from './diagnosis.ts';

// Two causes depend on the deployment, so no record shows them and the `cause` column never holds them.
// The statistics, the search and the support API derive them when they read.

/** Applies to a running, unpaused saga whose version no replica has. It takes precedence over the stored cause. */
export const VERSION_NOT_DEPLOYED = 'version_not_deployed' satisfies Cause;
/** Replaces a stored `no_reply` while the request is in the outbox. Its subject is the orchestrator's name. */
export const NOT_PUBLISHED = 'not_published' satisfies Cause;

export function diagnoseVersionNotDeployed(record: { saga: string; version: number }): Diagnosis {
  const cause = VERSION_NOT_DEPLOYED;
  const message = `No running orchestrator has version ${record.version} of saga "${record.saga}".`;
  return { ...RECOMMENDATIONS[cause], cause, subject: formatVersionSubject(record), message, stuck: true };
}

/** The first argument is the saga's `no_reply` diagnosis. */
export function diagnoseNotPublished({ subject, stepId, stuck }: Diagnosis, orchestratorName: string): Diagnosis {
  const message = `A request for ${subject} has not left the orchestrator's outbox.`;
  return { ...RECOMMENDATIONS[NOT_PUBLISHED], cause: NOT_PUBLISHED, subject: orchestratorName, message, stepId, stuck };
}

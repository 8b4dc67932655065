import { Rejection } from '../../protocol/commands.ts';

/**
 * Rejects an event that its target can no longer accept, such as a signal to a saga that has ended. A replay would not
 * succeed, so the event's dead letter does not hold later events of its key.
 */
export class ObsoleteEventRejection extends Rejection {}

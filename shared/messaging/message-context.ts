import type pg from 'pg';
import type { MessageContext } from '../protocol/message.ts';

/** Messages that are published on a handler's client inherit the correlation, causation and trace ids in this property. */
export const MESSAGE_CONTEXT: unique symbol = Symbol.for('sagabox.lineage');

export function getMessageContext(client: pg.ClientBase): MessageContext | undefined {
  return Reflect.get(client, MESSAGE_CONTEXT);
}

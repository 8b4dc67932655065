import { localTransport } from 'sagabox';
import { expect } from 'vitest';

/** A local transport on which a test intercepts chosen messages, and delivers them late, twice or never. */
export function createInterceptingTransport() {
  const innerTransport = localTransport();
  const interceptors = new Set();
  /** The body of every message that has reached a consumer, with `is: 'request' | 'reply'` added. */
  const observedMessages = [];

  /** By service and group. A restart replaces the subscription, and intercepted messages go to the new one. */
  const subscriptions = new WeakMap();

  const receiveMessages = (service, subscription, messages) =>
    subscription.receive(
      messages.filter((message) => {
        const body = JSON.parse(message.payload);
        const fields = { ...body, is: message.type.replace('sagabox.', '') };
        observedMessages.push(fields);
        const interceptor = [...interceptors].find(({ pattern }) =>
          Object.entries(pattern).every(([name, value]) => fields[name] === value),
        );
        const deliver = () => subscriptions.get(service).get(subscription.group).receive([message]);
        interceptor?.intercepted.push({ body, deliver });
        return !interceptor;
      }),
    );

  /** Intercepts the messages whose entry in `observedMessages` has every field of `pattern`. */
  const intercept = (pattern) => {
    const intercepted = [];
    const interceptor = { pattern, intercepted };
    interceptors.add(interceptor);
    return {
      intercepted,
      waitForMessages: (count = 1) => expect.poll(() => intercepted.length).toBeGreaterThanOrEqual(count),
      stopIntercepting: () => interceptors.delete(interceptor),
      /** Stops intercepting, and delivers the intercepted messages. */
      async release() {
        interceptors.delete(interceptor);
        await Promise.all(intercepted.map(({ deliver }) => deliver()));
      },
    };
  };

  const transport = {
    producer: (service) => innerTransport.producer(service),
    consumer(service, subscription) {
      subscriptions.getOrInsert(service, new Map()).set(subscription.group, subscription);
      const receive = (messages) => receiveMessages(service, subscription, messages);
      return innerTransport.consumer(service, { ...subscription, receive });
    },
  };
  return { transport, intercept, observedMessages };
}

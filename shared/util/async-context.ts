import { AsyncResource } from 'node:async_hooks';
import type { EventEmitter } from 'node:events';

const emptyContext = new AsyncResource('sagabox');
// An AsyncResource captures the AsyncLocalStorage stores of its creator, which is a request if that request loaded this
// module with `import()`. Node.js has no public function that exits all stores, so this clears the private Node.js
// symbol `context_frame` that holds them. async-context.unit.test.ts fails if a Node.js release changes that symbol.
for (const key of Object.getOwnPropertySymbols(emptyContext)) {
  if (key.description === 'context_frame') Reflect.set(emptyContext, key, undefined);
}

/**
 * Calls `work` outside every AsyncLocalStorage store, and restores the caller's stores afterwards, even if `work` calls
 * `enterWith`. Use it wherever work is shared between callers, and around each call of user code.
 */
export function runDetached<T>(work: () => T): T {
  return emptyContext.runInAsyncScope(work);
}

const detachedEmitters = new WeakSet<EventEmitter>();

/** Makes the listeners of a socket run outside the async context of the code that opened the socket. */
export function detachListeners(emitter: EventEmitter): void {
  if (detachedEmitters.has(emitter)) return;
  detachedEmitters.add(emitter);
  const { emit } = emitter;
  emitter.emit = (...args) => emptyContext.runInAsyncScope(emit, emitter, ...args);
}

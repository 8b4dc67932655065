import { AsyncLocalStorage } from 'node:async_hooks';
import { expect, test, vi } from 'vitest';

// async-context.ts clears the private Node.js symbol `context_frame`. If this test fails after a Node.js upgrade,
// that symbol has been renamed or removed.
test('runDetached does not expose the store of the request that imported the module', async () => {
  const tenants = new AsyncLocalStorage();
  vi.resetModules();
  const { runDetached } = await tenants.run('importer', () => import('../../../shared/util/async-context.ts'));
  const stores = tenants.run('caller', () => [runDetached(() => tenants.getStore()), tenants.getStore()]);
  expect(stores).toEqual([undefined, 'caller']);
});

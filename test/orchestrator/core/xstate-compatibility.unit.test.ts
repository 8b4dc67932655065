import { expect, test, vi } from 'vitest';
import { StateMachine } from 'xstate';
import xstatePackage from 'xstate/package.json' with { type: 'json' };
import { assertXStateCompatible } from '../../../orchestrator/core/xstate/compatibility.ts';

test('assertXStateCompatible rejects an XState that behaves differently, and accepts the installed one', () => {
  const transition = vi.spyOn(StateMachine.prototype, 'transition').mockImplementation((snapshot) => snapshot);
  expect(assertXStateCompatible).toThrow(`xstate ${xstatePackage.version} does not behave as Sagabox requires`);
  transition.mockRestore();
  expect(assertXStateCompatible).not.toThrow();
});

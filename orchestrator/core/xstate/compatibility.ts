import { deepStrictEqual } from 'node:assert';
import { createMachine, emit } from 'xstate';
import xstatePackage from 'xstate/package.json' with { type: 'json' };
import { z } from 'zod';
import { defineCommand } from '../../../shared/protocol/commands.ts';
import { step } from '../../definition/step.ts';
import { sendEvent, startMachine, type TransitionResult } from './xstate-adapter.ts';

let isVerified = false;

/** Throws unless the installed XState has the internals that this directory uses. The check runs once per process. */
export function assertXStateCompatible(): void {
  if (isVerified) return;
  try {
    runProbeMachine();
  } catch (error) {
    throw new Error(
      `xstate ${xstatePackage.version} does not behave as Sagabox requires. Install xstate 5.33, or upgrade Sagabox.`,
      { cause: error },
    );
  }
  isVerified = true;
}

/** Covers invocations, timers, emitted events, exit tracking, wildcards, history states and final states. */
function runProbeMachine(): void {
  const command = defineCommand({ participant: 'probe', name: 'probe', input: z.number() });
  const machine = createMachine({
    initial: 'active',
    states: {
      active: {
        initial: 'invoking',
        on: { suspend: 'suspended' },
        states: {
          invoking: { invoke: { id: 'probe', src: step(command), input: 1, onError: '#done' }, on: { 'xstate.*': {} } },
          history: { type: 'history' },
        },
      },
      suspended: { after: { 1000: 'done' }, on: { resume: 'active.history' } },
      done: { id: 'done', type: 'final', tags: 'complete', entry: emit({ type: 'ended' }) },
    },
  });
  const summarize = (transition: TransitionResult | undefined): unknown[] => [
    transition?.state.ending ?? transition?.state.value,
    transition?.effects.map(({ type }) => type),
    transition?.exited.map(({ key }) => key),
  ];
  const started = startMachine(machine, undefined);
  deepStrictEqual(summarize(started), [{ active: 'invoking' }, ['invoke'], []]);
  const failed = sendEvent(machine, started.state, { type: 'xstate.error.actor.probe', actorId: 'probe' });
  deepStrictEqual(summarize(failed), ['complete', ['stop', 'emit'], ['active']]);
  const suspended = sendEvent(machine, started.state, { type: 'suspend' }) as TransitionResult;
  deepStrictEqual(summarize(suspended), ['suspended', ['stop', 'timer'], ['active']]);
  const resumed = sendEvent(machine, suspended.state, { type: 'resume' });
  deepStrictEqual(summarize(resumed), [{ active: 'invoking' }, ['cancel', 'invoke'], ['suspended']]);
}

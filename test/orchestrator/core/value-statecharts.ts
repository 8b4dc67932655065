import * as fc from 'fast-check';
import { defineCommand, step } from 'sagabox';
import { and, assign, cancel, createMachine, emit, enqueueActions, log, not, or, raise, stateIn } from 'xstate';
import { z } from 'zod';

// Random statecharts whose actions, guards, delays, inputs and outputs all depend on the context and the event.

export const EVENT_TYPES = ['a', 'b', 'group.c'];
const MAX_INTERNAL_TRANSITIONS = 6;
const command = defineCommand({ participant: 'worker', name: 'work', input: z.any(), output: z.any() });

const optional = (arbitrary, oneIn) =>
  fc.oneof({ weight: oneIn - 1, arbitrary: fc.constant(undefined) }, { weight: 1, arbitrary });
const choice = fc.noBias(fc.nat(9999));
const actionChoices = fc.array(choice, { maxLength: 2 });
const transition = fc.record({
  target: choice,
  isTargetless: fc.constantFrom(false, false, true),
  reenter: fc.boolean(),
  guard: optional(choice, 3),
  actions: actionChoices,
});
const commonFields = {
  entry: actionChoices,
  exit: actionChoices,
  on: fc.array(fc.tuple(fc.constantFrom(...EVENT_TYPES, 'group.*', 'internal'), transition), { maxLength: 3 }),
  always: optional(transition, 3),
  after: optional(transition, 3),
  invoke: optional(fc.record({ onDone: transition, onError: optional(transition, 2) }), 3),
};

function createStateArbitrary(depth) {
  const atomic = fc.record(commonFields);
  if (depth === 0) return atomic;
  const parentFields = {
    ...commonFields,
    children: fc.array(createStateArbitrary(depth - 1), { minLength: 2, maxLength: 3 }),
    history: fc.constantFrom(undefined, 'shallow', 'deep'),
    onDone: optional(transition, 2),
  };
  return fc.oneof(atomic, fc.record(parentFields), fc.record({ ...parentFields, isParallel: fc.constant(true) }));
}

export const valueStatecharts = fc.record({
  id: fc.constantFrom('order', 'shop.order.v1'),
  states: fc.array(createStateArbitrary(2), { minLength: 1, maxLength: 2 }),
  hasRootWildcard: fc.boolean(),
});

/** Serialises everything that machine code can observe, including what JSON omits. */
export function describeValue(value, visited = new Map()) {
  if (typeof value !== 'object' || value === null) return Object.is(value, -0) ? '-0' : `${JSON.stringify(value)}`;
  if (visited.has(value)) return `alias ${visited.get(value)}`;
  visited.set(value, visited.size);
  const fields = Object.entries(value).map(([key, field]) => `${key}:${describeValue(field, visited)}`);
  return `${value.constructor?.name}{${fields}}`;
}

function computeHash(value) {
  let hash = 7;
  for (const character of describeValue(value)) hash = (hash * 31 + character.charCodeAt(0)) % 1_000_003;
  return hash;
}

/** `hash` accumulates the order and the arguments of every action. */
const recordCall = (label) =>
  assign(({ context, event, self }) => ({ hash: computeHash([label, context, self.id, describeValue(event)]) }));
const hasBudget = ({ context }) => context.internalCount < MAX_INTERNAL_TRANSITIONS;
const spendBudget = assign({ internalCount: ({ context }) => context.internalCount + 1 });
const withBudget = (collect) =>
  enqueueActions((args) => {
    if (!args.check(hasBudget)) return;
    args.enqueue(spendBudget);
    collect(args);
  });
const createInternalEvent = ({ context }) => ({ type: 'internal', missing: undefined, hash: context.hash, zero: -0 });

const ACTIONS = [
  assign(({ context }) => ({ [`key${context.hash % 3}`]: context.hash % 2 ? undefined : context.hash })),
  assign({ nested: ({ context }) => ({ first: undefined, 2: undefined, ...context.nested, 1: context.hash }) }),
  assign({ items: ({ context }) => [...context.items.slice(-2), { hash: context.hash, note: undefined }] }),
  assign({ selected: ({ context }) => context.items[0] }),
  assign({ items: ({ context }) => context.items.filter((item) => item !== context.selected) }),
  assign({ groups: ({ context }) => Object.groupBy(context.items, ({ hash }) => `g${hash % 2}`) }),
  assign({ balance: ({ context }) => -(context.hash % 2) }),
  assign({ previousState: ({ self, context }) => (context.isStarted ? JSON.stringify(self.getSnapshot().value) : '') }),
  { type: 'storeParams', params: ({ context, event }) => ({ hash: context.hash, eventType: event.type }) },
  emit(({ context, event }) => ({ type: 'Emitted', hash: context.hash, cause: event.type })),
  log(({ context }) => context.hash, 'hash'),
  withBudget(({ enqueue }) => enqueue.raise(createInternalEvent)),
  withBudget((args) => args.self.send(createInternalEvent(args))),
  withBudget(({ self }) => self.send({ type: 'a' })),
  raise(createInternalEvent, { delay: ({ context }) => context.hash % 50 }),
  enqueueActions(({ enqueue }) => {
    enqueue.cancel('reminder');
    enqueue.raise(createInternalEvent, { id: 'reminder', delay: 'computed' });
  }),
  cancel('reminder'),
];

export function buildValueMachine({ id, states, hasRootWildcard }) {
  const targets = [];
  const deferredBuilders = [];
  const pick = (list, index) => list[index % list.length];
  const buildActions = (choices, label) => [recordCall(label), ...choices.map((index) => pick(ACTIONS, index))];
  const buildGuard = (index) => {
    const isEven = ({ context, event }) => computeHash([context, describeValue(event)]) % 2 === 0;
    const isActive = stateIn(pick(targets, index >> 3));
    const isMultiple = { type: 'isMultiple', params: ({ context }) => ({ value: context.hash }) };
    return pick([isEven, isActive, not(isActive), or([isEven, isActive]), isMultiple], index);
  };
  const buildTransition = ({ target, isTargetless, reenter, guard, actions }, label) => ({
    ...(!isTargetless && { target: target % 25 === 0 ? '#complete' : pick(targets, target), reenter }),
    ...(guard !== undefined && { guard: buildGuard(guard) }),
    actions: buildActions(actions, label),
  });
  /** For a transition that needs no external event, and so could loop. */
  const buildBoundedTransition = (source, label) => {
    const { guard, actions, ...rest } = buildTransition(source, label);
    return { ...rest, guard: guard ? and([hasBudget, guard]) : hasBudget, actions: [spendBudget, ...actions] };
  };

  const buildState = (source, path) => {
    const config = {
      entry: buildActions(source.entry, `entry ${path}`),
      exit: buildActions(source.exit, `exit ${path}`),
    };
    // A target by id needs escaped dots, so the machine id is escaped and states keep their default ids.
    const addTarget = (suffix) => targets.push(`#${id.replaceAll('.', '\\.')}.${path}${suffix}`);
    addTarget('');
    if (source.children) {
      config.states = buildStates(source.children, `${path}.`);
      if (source.isParallel) {
        config.type = 'parallel';
      } else {
        config.initial = { target: 's0', actions: recordCall(`initial ${path}`) };
        config.states.end = { type: 'final', output: ({ context }) => ({ hash: context.hash, missing: undefined }) };
        addTarget('.end');
      }
      if (source.history) {
        config.states.history = { type: 'history', history: source.history };
        addTarget('.history');
      }
    }
    deferredBuilders.push(() => {
      config.on = Object.fromEntries(source.on.map(([type, each]) => [type, buildTransition(each, `on ${path}`)]));
      if (source.always) config.always = buildBoundedTransition(source.always, `always ${path}`);
      if (source.onDone) config.onDone = buildBoundedTransition(source.onDone, `onDone ${path}`);
      if (source.after) config.after = { computed: buildTransition(source.after, `after ${path}`) };
      if (!source.invoke) return;
      config.invoke = {
        src: 'work',
        input: ({ context, event, self }) => ({ hash: context.hash, cause: event.type, sagaId: self.id }),
        onDone: buildTransition(source.invoke.onDone, `result ${path}`),
        ...(source.invoke.onError && { onError: buildTransition(source.invoke.onError, `failure ${path}`) }),
      };
    });
    return config;
  };
  const buildStates = (sources, prefix) =>
    Object.fromEntries(sources.map((source, index) => [`s${index}`, buildState(source, `${prefix}s${index}`)]));

  const configs = buildStates(states, '');
  for (const build of deferredBuilders) build();
  return createMachine(
    {
      id,
      context: ({ input }) => ({ ...input, hash: 0, internalCount: 0, items: [], selected: undefined }),
      initial: 's0',
      states: {
        ...configs,
        complete: { id: 'complete', type: 'final', tags: 'complete', output: ({ event }) => event.type },
      },
      on: {
        reset: { actions: assign({ internalCount: 0, isStarted: true }) },
        ...(hasRootWildcard && { '*': { actions: recordCall('wildcard') } }),
      },
      output: ({ context, event }) => ({ context, missing: undefined, cause: event.output }),
    },
    {
      actors: { work: step(command) },
      actions: { storeParams: assign((_, params) => ({ params })) },
      guards: { isMultiple: (_, { value }) => value % 3 === 0 },
      delays: { computed: ({ context }) => context.hash % 1000 },
    },
  );
}

import * as fc from 'fast-check';
import { toMermaid, toSvg } from 'sagabox/testing';
import { expect, test } from 'vitest';
import { getStatePath, listStateNodes } from '../../../orchestrator/definition/state-nodes.ts';
import { buildSaga } from '../../simulation/build-saga.ts';
import { charts } from '../../simulation/statechart-arbitraries.ts';
import { defineTestSaga, order, trip } from '../testing/sagas.ts';

const getClasses = (svg, attributes) => new RegExp(`class="([^"]*)" ${attributes}`).exec(svg)[1].split(' ');

test('Mermaid and SVG both show steps, undos, timeouts and deadlines', async () => {
  const labels = [
    'airline.hold',
    'can be undone',
    'irreversible',
    'for each item',
    'timeout 5 min',
    'after 30 d',
    'declined',
  ];
  for (const diagram of [toMermaid(trip), await toSvg(trip)])
    for (const label of labels) expect(diagram).toContain(label);
});

test('Mermaid nests states and separates parallel regions', () => {
  expect(toMermaid(trip)).toMatch(
    /^stateDiagram-v2\n {2}state "booking" as s1 \{\n {4}state "flight" as s2 \{[^}]*\}\n {4}--\n/,
  );
  expect(toMermaid(order)).toContain('s2 --> s5 : declined');
});

test('marks become classes, on states, their ancestors, and the arrows taken', async () => {
  const svg = await toSvg(trip, {
    current: ['approval'],
    visited: ['booking.hotel.held'],
    undone: ['booking.hotel.holding'],
    failed: ['charging'],
    edges: [{ from: 'booking.hotel.held', to: 'approval' }],
  });
  expect(getClasses(svg, 'data-state="approval"')).toContain('is-current');
  expect(getClasses(svg, 'data-state="booking"')).toContain('is-visited');
  expect(getClasses(svg, 'data-state="booking.hotel.holding"')).toContain('is-undone');
  expect(getClasses(svg, 'data-state="charging"')).toContain('is-failed');
  expect(getClasses(svg, 'data-from="booking" data-to="approval"')).toContain('is-taken');
  expect(getClasses(svg, 'data-from="booking" data-to="declined"')).not.toContain('is-taken');
  expect(await toSvg(trip)).not.toMatch(/is-\w+/);
});

test('state and event names are escaped, and the SVG needs no inline style', async () => {
  const name = '<b a="1">&;\n\0 --> x';
  const saga = defineTestSaga({ [name]: { on: { [name]: 'placed' } } });
  const svg = await toSvg(saga, { current: [name] });
  expect(svg).toContain('&#60;b a=&#34;1&#34;&#62;&#38;');
  expect(svg).not.toMatch(/<b |\0|style/);
  expect(toMermaid(saga)).not.toMatch(/<b |&|\0|--> x/);
});

test('random charts are laid out with every state', async () => {
  const property = fc.property(charts, async (chart) => {
    const saga = buildSaga(chart);
    const svg = await toSvg(saga);
    expect(svg).not.toMatch(/NaN|undefined/);
    for (const node of listStateNodes(saga.machine).slice(1))
      expect(svg).toContain(`data-state="${getStatePath(node)}"`);
  });
  await fc.assert(property, { seed: 1, numRuns: 20, endOnFailure: true });
});

import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import express from 'express';
import * as fc from 'fast-check';
import { supportApi } from 'sagabox/support';
import { expect, onTestFinished, test } from 'vitest';
import { z } from 'zod';
import { LOOPBACK } from '../../../scripts/services/index.ts';
import { createTestDirectory, launchTestScript, ROOT } from '../../helpers/services.ts';
import { createSagaHarness, defineTestSaga, invokeState } from '../../orchestrator/runtime/harness.ts';
import { mutateFields, unusualJson, unusualString } from './arbitraries.ts';

const token = 'a-token-for-the-fuzzed-api';

async function startApi() {
  const states = { reserving: invokeState('reserve', 'waiting'), waiting: { on: { go: 'done' } } };
  const harness = await createSagaHarness([
    defineTestSaga(states, { signals: { go: z.object({}) }, keys: ({ tag }) => ({ tag }) }),
  ]);
  const errors = [];
  harness.orchestrator.service.log.error = (fields) => errors.push(fields);
  const router = supportApi(harness.orchestrator, { tokens: [{ name: 'on-call', role: 'operator', token }] });
  const server = express().use(router).listen(0, LOOPBACK);
  onTestFinished(() => server.close().closeAllConnections());
  await once(server, 'listening');
  const url = `http://${LOOPBACK}:${server.address().port}`;
  const callApi = async (path, body = undefined, headers = {}) => {
    const response = await fetch(`${url}/api${path}`, {
      headers: { authorization: `Bearer ${token}`, ...headers },
      ...(body !== undefined && { method: 'POST', body }),
    });
    return { status: response.status, type: response.headers.get('content-type'), text: await response.text() };
  };
  return { ...harness, url, callApi, errors };
}

const encodeSegment = (text) => encodeURIComponent(text.toWellFormed().slice(0, 300));
/** Generates one of `validValues` four times in five, and otherwise an unusual path segment. */
const generateMostlyValid = (...validValues) =>
  fc.oneof(
    { weight: 4, arbitrary: fc.constantFrom(...validValues) },
    unusualString.filter((text) => !/^\.*$/.test(text)).map(encodeSegment),
  );
const cursor = fc
  .array(unusualJson, { maxLength: 3 })
  .map((json) => Buffer.from(JSON.stringify(json)).toString('base64url'));
const EDGE_CASE_TIMES = ['0000-01-01T00:00:00Z', '9999-12-31T23:59:59-23:00', '2026-02-30'];
const fieldValue = fc.oneof(unusualJson, cursor, fc.constantFrom(...EDGE_CASE_TIMES));

test('no request makes the API fail, and each error response is a problem document with a code and a detail', async () => {
  const { callApi, startSaga, errors, orchestrator } = await startApi();
  for (const id of ['a', 'b', 'c', 'untouched']) await startSaga({ tag: id }, id);
  const id = generateMostlyValid('a', 'b', 'c');
  const action = generateMostlyValid('retry', 'pause', 'resume', 'resolve-step', 'compensate');
  const { paths } = JSON.parse((await callApi('/openapi.json')).text);

  // Each GET route is called with the query parameters that the OpenAPI document lists for it.
  const getRequests = Object.entries(paths)
    .filter(([path, { get }]) => get && /^\/api\/(?!openapi)/.test(path))
    .map(([path, { get }]) => {
      const parameterNames = (get.parameters ?? [])
        .filter((parameter) => parameter.in === 'query')
        .map(({ name }) => name);
      const query = fc
        .dictionary(fc.constantFrom('other', ...parameterNames), fieldValue, { maxKeys: 2 })
        .map((fields) =>
          Object.entries(fields).map(
            ([name, generated]) =>
              `${name}=${encodeSegment(typeof generated === 'string' ? generated : JSON.stringify(generated))}`,
          ),
        );
      const arbitrary = fc
        .tuple(id, query)
        .map(([sagaId, fields]) => [`${path.slice(4).replace('{id}', () => sagaId)}?${fields.join('&')}`]);
      return { weight: 1 + (parameterNames.length >> 1), arbitrary };
    });
  const generatePost = (path, body) => ({
    weight: 3,
    arbitrary: fc.tuple(
      path,
      body.map((json) => JSON.stringify(json)),
    ),
  });
  const generatePath = (...parts) =>
    fc
      .tuple(...parts.map((part) => (typeof part === 'string' ? fc.constant(part) : part)))
      .map((segments) => `/${segments.join('/')}`);
  const stepFields = { stepId: undefined, outcome: undefined, output: undefined, revision: undefined, dryRun: false };
  const filter = mutateFields(
    { saga: 'job', status: undefined, state: undefined, cause: undefined, subject: undefined },
    fieldValue,
  );
  const requests = fc.oneof(
    ...getRequests,
    generatePost(
      generatePath('sagas'),
      fc.oneof(unusualJson, mutateFields({ saga: 'job', version: 1, id: 'new', input: {} })),
    ),
    generatePost(
      generatePath('sagas'),
      fc.record({
        saga: fc.constant('job'),
        id: fc.oneof(fc.uuid(), unusualString),
        input: mutateFields({ tag: 't' }),
      }),
    ),
    generatePost(generatePath('sagas', id, 'signals'), mutateFields({ key: 'k', signal: { type: 'go' } })),
    generatePost(generatePath('sagas', id, 'actions', action), mutateFields({ reason: 'why', ...stepFields })),
    generatePost(
      generatePath('bulk', action),
      filter
        .chain((generated) =>
          mutateFields({ reason: 'why', filter: generated, dryRun: true, cursor: undefined }, fieldValue),
        )
        .map((body) => ({ ...body, dryRun: true })),
    ),
    generatePost(
      generatePath('dead-letters', id, fc.constantFrom('replay', 'discard')),
      mutateFields({ reason: 'why' }),
    ),
  );

  const statuses = new Set();
  const failures = [];
  for (const [path, body] of await fc.sample(requests, { seed: 7, numRuns: 900 })) {
    const { status, type, text } = await callApi(path, body);
    statuses.add(status);
    const isProblemDocument =
      status < 500 && type.includes('problem+json') && JSON.parse(text).code && JSON.parse(text).detail;
    if (status >= 400 && !isProblemDocument) failures.push(`${status} ${path.slice(0, 150)} ${body?.slice(0, 150)}`);
  }
  expect({ failures, errors }).toEqual({ failures: [], errors: [] });
  expect([...statuses]).toEqual(expect.arrayContaining([200, 201, 400, 404, 409]));
  await orchestrator.signal('untouched', { type: 'go' });
  expect((await orchestrator.waitFor('untouched')).status).toBe('completed');
});

test('a body over a limit is refused, and one with a BOM and CRLF line endings is accepted', async () => {
  const { callApi } = await startApi();
  const buildBody = (extraJson) => `{"saga":"job",\r\n"id":"a","input":{"extra":${extraJson}}}\r\n`;
  expect(await callApi('/sagas', buildBody(`"${'x'.repeat(500_000)}"`))).toMatchObject({ status: 413 });
  expect(
    await callApi('/sagas', gzipSync(Buffer.alloc(50_000_000, ' ')), { 'content-encoding': 'gzip' }),
  ).toMatchObject({
    status: 413,
  });
  expect(await callApi('/sagas', buildBody('['.repeat(200_000) + ']'.repeat(200_000)))).toMatchObject({
    status: 400,
    text: expect.stringContaining('deeper than 64'),
  });
  expect(await callApi('/sagas', `\ufeff${buildBody(1)}`)).toMatchObject({ status: 201 });
  expect(JSON.parse((await callApi('/sagas?status=RUNNING')).text).items).toHaveLength(1);
});

test('the CLI names the cause of bad input, starts no saga for it, and accepts a file with a BOM and CRLF', async () => {
  const { url, getSaga } = await startApi();
  const directory = createTestDirectory();
  const startFromFile = async (id, content) => {
    writeFileSync(join(directory, id), content);
    const env = { SAGABOX_URL: url, SAGABOX_TOKEN: ` ${token}\r`, NODE_OPTIONS: '--max-old-space-size=128' };
    const args = ['start', 'job', id, '--input', `@${join(directory, id)}`];
    const program = launchTestScript(join(ROOT, 'orchestrator/cli/main.ts'), { args, env });
    return [await program.exited, program.output, (await getSaga(id))?.input];
  };
  const buildUsageError = (cause) => [2, expect.stringMatching(cause), undefined];
  expect(
    await Promise.all([
      startFromFile('valid', '\ufeff{\r\n"tag": "a"\r\n}\r\n'),
      startFromFile('broken', '{"tag":'),
      startFromFile('deep', '['.repeat(100_000) + ']'.repeat(100_000)),
      startFromFile('huge', `[${'{},'.repeat(10_000_000)}{}]`),
    ]),
  ).toEqual([
    [0, expect.any(String), { tag: 'a' }],
    buildUsageError(/not JSON/),
    buildUsageError(/deeper than 64/),
    buildUsageError(/larger than/),
  ]);
});

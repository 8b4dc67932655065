// @module-tag chromium
import { once } from 'node:events';
import express from 'express';
import { step } from 'sagabox';
import { supportApi } from 'sagabox/support';
import { onTestFinished, test } from 'vitest';
import { createSagaHarness, defineTestSaga, invokeState } from '../../orchestrator/runtime/harness.ts';
import { confirmDialog, expectText, getButton, getRegion, launchBrowser, openPage } from './browser.ts';

const TOKEN = 'operator-token-for-the-family-test';

test("a parent's page names its child's steps that are under way, and those that remain", async () => {
  const child = defineTestSaga(
    { reserving: invokeState('reserve', 'charging'), charging: invokeState('charge', 'done') },
    { name: 'child' },
  );
  const harness = await createSagaHarness([
    defineTestSaga({ paying: invokeState('pay', 'done') }, { actors: { pay: step(child) } }),
  ]);
  const requests = harness.intercept({ command: 'charge' });
  await harness.startSaga();
  await requests.waitForMessages();
  const { childId } = (await harness.getSaga()).steps[0];

  const api = supportApi(harness.orchestrator, { tokens: [{ name: 'on-call', role: 'operator', token: TOKEN }] });
  const server = express().use(api).listen(0, '127.0.0.1');
  await once(server, 'listening');
  const url = `http://127.0.0.1:${server.address().port}`;
  const browser = await launchBrowser();
  onTestFinished(async () => {
    await browser.close();
    server.close().closeAllConnections();
  });
  const page = await openPage(browser, `${url}/#token=${TOKEN}`);
  await page.goto(`${url}/#/sagas/s`);

  const inFlightText = `may still take effect: charge in ${childId}`;
  await getButton(page, 'Pause').click();
  await expectText(getRegion(page, 'Preview'), inFlightText);
  await confirmDialog(page, 'Checking the order');
  await expectText(getRegion(page, 'Diagnosis'), inFlightText);

  await getButton(page, 'Abandon').click();
  await expectText(
    getRegion(page, 'Preview'),
    `left for you to deal with: reserve in ${childId}, charge in ${childId}`,
  );
  await confirmDialog(page, 'Settled manually');
  await expectText(getRegion(page, 'Diagnosis'), `may need attention: reserve in ${childId}, charge in ${childId}`);
});

import { once } from 'node:events';
import express from 'express';
import { onTestFinished } from 'vitest';

export const tokens = [{ name: 'prometheus', role: 'viewer', token: 'view' }];

/** Serves `router` during the current test. Returns a function that sends a GET request for a path. */
export async function serveRouter(router) {
  const server = express().use(router).listen(0, '127.0.0.1');
  onTestFinished(() => void server.close());
  await once(server, 'listening');
  return (path) =>
    fetch(`http://127.0.0.1:${server.address().port}${path}`, { headers: { authorization: 'Bearer view' } });
}

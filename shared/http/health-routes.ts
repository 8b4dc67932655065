import { Registry } from 'prom-client';
import { z } from 'zod';
import type { BaseService } from '../messaging/service-container.ts';
import type { Authenticator } from './auth.ts';
import { defineRoute, type Route } from './route.ts';
import { callerSchema, healthSchema } from './schemas.ts';

export function collectReadinessErrors(services: readonly BaseService[]): string[] {
  return services.flatMap(({ name, service }) => service.getReadinessErrors().map((error) => `${name}: ${error}`));
}

export function createHealthRoutes(services: readonly BaseService[], authenticator: Authenticator): Route[] {
  return [
    defineRoute({
      id: 'getHealth',
      method: 'get',
      path: '/healthz',
      summary: 'Whether the process responds. It checks no dependency, since a restart cannot fix one',
      isPublic: true,
      result: healthSchema,
      handle: () => ({ status: 'ok' as const }),
    }),
    defineRoute({
      id: 'getReadiness',
      method: 'get',
      path: '/readyz',
      summary: 'Whether every relay, consumer and scheduler is making progress',
      isPublic: true,
      result: healthSchema,
      statuses: { 503: 'Not ready' },
      async handle({ request, response }) {
        const problems = collectReadinessErrors(services);
        if (problems.length === 0) return { status: 'ok' as const };
        response.status(503);
        // The errors contain host names and error messages, so only an authenticated caller gets them.
        const caller = await authenticator.authenticate(request).catch(() => undefined);
        return { status: 'not_ready' as const, problems: caller && problems };
      },
    }),
    defineRoute({
      id: 'getMetrics',
      method: 'get',
      path: '/metrics',
      summary: 'Prometheus metrics',
      result: z.string(),
      contentType: Registry.PROMETHEUS_CONTENT_TYPE,
      handle: () => collectMetrics(services),
    }),
    defineRoute({
      id: 'getCaller',
      method: 'get',
      path: '/api/me',
      summary: "The caller's name and role",
      result: callerSchema,
      handle: ({ caller }) => caller,
    }),
  ];
}

/** Merges the services' metrics into one exposition. `Registry.merge` would throw on a duplicate metric name. */
async function collectMetrics(services: readonly BaseService[]): Promise<string> {
  const expositions = await Promise.all(services.map(({ metrics }) => metrics.metrics()));
  const families = new Map<string, Map<string, string>>();
  for (const block of expositions.flatMap((text) => text.trim().split('\n\n'))) {
    const lines = block.split('\n');
    const name = lines[0]?.split(' ')[2] ?? '';
    const family = families.getOrInsert(name, new Map());
    // Deduplicate by `# HELP`, `# TYPE` or series name, because an outbox and a subscriber can share a service name.
    for (const line of lines) family.set(line.slice(0, line.startsWith('#') ? 6 : line.lastIndexOf(' ')), line);
  }
  return `${[...families.values()].map((family) => [...family.values()].join('\n')).join('\n\n')}\n`;
}

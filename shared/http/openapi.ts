import { z } from 'zod';
import type { ZodOpenApiOperationObject, ZodOpenApiPathsObject } from 'zod-openapi';
import { defineRoute, getRequiredRole, type Route } from './route.ts';
import { problemSchema } from './schemas.ts';

/** Returns `routes` plus a route that serves the OpenAPI document of all of them. */
export function addOpenApiRoute(title: string, routes: readonly Route[]): Route[] {
  let document: Promise<object> | undefined;
  const allRoutes = [
    ...routes,
    defineRoute({
      id: 'getOpenApi',
      method: 'get',
      path: '/api/openapi.json',
      summary: 'This document',
      result: z.looseObject({}),
      async handle({ request }) {
        document ??= buildDocument(title, allRoutes);
        return { ...(await document), servers: [{ url: request.baseUrl || '/' }] };
      },
    }),
  ];
  return allRoutes;
}

async function buildDocument(title: string, routes: readonly Route[]): Promise<object> {
  const { createDocument } = await import('zod-openapi');
  const paths: ZodOpenApiPathsObject = {};
  for (const route of routes) {
    const path = route.path.replace(/:(\w+)/g, '{$1}');
    paths[path] = { ...paths[path], [route.method]: toOperation(route) };
  }
  const components = { securitySchemes: { token: { type: 'http', scheme: 'bearer' } } } as const;
  return createDocument({ openapi: '3.1.0', info: { title, version: '1' }, paths, components });
}

function toOperation(route: Route): ZodOpenApiOperationObject {
  const { params, query, body } = route;
  const content = { [route.contentType ?? 'application/json']: { schema: route.result } };
  const problem = { 'application/problem+json': { schema: problemSchema } };
  const statuses = Object.entries({ 200: 'OK', ...route.statuses });
  return {
    operationId: route.id,
    summary: route.summary,
    security: route.isPublic ? [] : [{ token: [getRequiredRole(route)] }],
    requestParams: { ...(params && { path: params }), ...(query && { query }) },
    ...(body && { requestBody: { content: { 'application/json': { schema: body } } } }),
    responses: {
      ...Object.fromEntries(statuses.map(([status, description]) => [status, { description, content }])),
      default: { description: 'An error, as in RFC 9457', content: problem },
    },
  };
}

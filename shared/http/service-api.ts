import type { Router } from 'express';
import { z } from 'zod';
import { BaseService } from '../messaging/service-container.ts';
import { parseWithSchema } from '../util/validation.ts';
import { Authenticator, type AuthOptions, authOptionsSchema } from './auth.ts';
import { createDeadLetterRoutes, isSagaMessage, SAGA_PAYLOAD_FIELDS } from './dead-letter-routes.ts';
import { createHealthRoutes } from './health-routes.ts';
import { addOpenApiRoute } from './openapi.ts';
import { Redactor } from './redactor.ts';
import { createRouter } from './route.ts';

export interface ServiceApiOptions extends AuthOptions {
  /** Field names to redact at any depth, in addition to those that definitions mark as sensitive. */
  sensitive?: readonly string[] | undefined;
}

export const serviceApiOptionsSchema = authOptionsSchema.extend({ sensitive: z.array(z.string()).optional() });
export const serviceListSchema = z.array(
  z.custom((value) => value instanceof BaseService, 'Expected a participant, outbox, subscriber or event store'),
);

/** Creates a router for health, metrics and dead letters, for a process with participants, outboxes or subscribers. */
export function serviceApi(service: BaseService | readonly BaseService[], options: ServiceApiOptions = {}): Router {
  const services = [service].flat();
  parseWithSchema(serviceListSchema.min(1), services, 'The services of serviceApi', 'invalid_options');
  parseWithSchema(serviceApiOptionsSchema, options, 'The options of serviceApi', 'invalid_options');
  const { sensitive = [] } = options;
  const authenticator = new Authenticator(options);
  const routes = [
    ...createHealthRoutes(services, authenticator),
    // Only an orchestrator knows the sensitive fields of a saga, so redact all payload fields of a saga message.
    ...createDeadLetterRoutes(
      services,
      (message) => new Redactor(isSagaMessage(message) ? [...SAGA_PAYLOAD_FIELDS, ...sensitive] : sensitive),
    ),
  ];
  return createRouter(
    addOpenApiRoute('Sagabox service API', routes),
    authenticator,
    (services[0] as BaseService).service.log,
  );
}

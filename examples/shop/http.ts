import { createHash, timingSafeEqual } from 'node:crypto';
import { STATUS_CODES } from 'node:http';
import type { ErrorRequestHandler, RequestHandler, Response } from 'express';
import { SagaboxError } from 'sagabox';
import { ZodError } from 'zod';

const hashToken = (text: string): Buffer => createHash('sha256').update(text).digest();

export function sendProblem(response: Response, status: number, detail: string): void {
  response.status(status).type('application/problem+json').json({ title: STATUS_CODES[status], status, detail });
}

export function requireBearer(secret: string): RequestHandler {
  return (request, response, next) => {
    const token = /^bearer\s+(.*)$/i.exec(request.get('authorization') ?? '')?.[1] ?? '';
    if (timingSafeEqual(hashToken(token.trim()), hashToken(secret))) next();
    else sendProblem(response, 401, 'Send the token as "Authorization: Bearer <token>".');
  };
}

export const handleErrors: ErrorRequestHandler = (error, _request, response, _next) => {
  if (error instanceof ZodError) {
    const issues = error.issues.map(({ path, message }) => `${path.join('.') || 'body'}: ${message}`);
    sendProblem(response, 400, issues.join('; '));
  } else if (error instanceof SagaboxError && error.code === 'saga_conflict') sendProblem(response, 409, error.message);
  else if (error instanceof SagaboxError && error.code.startsWith('invalid_'))
    sendProblem(response, 400, error.message);
  // Express sets a 4xx `status` on client errors, such as a body that is not JSON.
  else if (error?.status >= 400 && error.status < 500) sendProblem(response, error.status, error.message);
  else {
    // Log `cause`, because Drizzle's message includes the query's parameters.
    console.error(`A request failed: ${(error?.cause ?? error)?.message}`);
    sendProblem(response, 503, 'The request failed. It is safe to send it again.');
  }
};

import {
  type Attributes,
  context,
  isSpanContextValid,
  propagation,
  ROOT_CONTEXT,
  type Span,
  SpanStatusCode,
  trace,
} from '@opentelemetry/api';
import { runDetached } from '../util/async-context.ts';

export interface TraceContext {
  traceparent?: string | undefined;
  tracestate?: string | undefined;
}

const tracer = trace.getTracer('sagabox');

/** The W3C trace context of a span, by default the active one. Empty if the application has not set up tracing. */
export function getTraceContext(span: Span | undefined = trace.getActiveSpan()): TraceContext {
  const carrier: TraceContext = {};
  if (span && isSpanContextValid(span.spanContext())) propagation.inject(trace.setSpan(ROOT_CONTEXT, span), carrier);
  return carrier;
}

/** `parent` is always explicit: work is batched, so the active span may belong to another saga. */
export function startSpan(name: string, parent: TraceContext, attributes: Attributes): Span {
  return tracer.startSpan(name, { attributes }, propagation.extract(ROOT_CONTEXT, parent));
}

/** Runs user code in `span`, and in no other async context. Errors may quote payloads, so only the status is recorded. */
export async function runInSpan<T>(span: Span, work: () => T | Promise<T>): Promise<T> {
  // Without tracing, `span` is invalid, and creating a context for it would only cost time.
  const traceContext = isSpanContextValid(span.spanContext()) ? trace.setSpan(ROOT_CONTEXT, span) : ROOT_CONTEXT;
  try {
    return await runDetached(() => context.with(traceContext, work));
  } catch (error) {
    span.setStatus({ code: SpanStatusCode.ERROR });
    throw error;
  } finally {
    span.end();
  }
}

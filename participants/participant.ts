import { type Middleware, MiddlewareChain } from '../shared/messaging/handlers/middleware.ts';
import { DedupeRetention } from '../shared/messaging/inbox/dedupe-retention.ts';
import { type ReceiverOptions, receiverOptionsSchema } from '../shared/messaging/inbox/options.ts';
import { Outbox, type OutboxOptions, outboxOptionsSchema } from '../shared/messaging/outbox/outbox.ts';
import { createPublish, type Publish } from '../shared/messaging/outbox/publish-events.ts';
import { BaseService, ServiceContainer } from '../shared/messaging/service-container.ts';
import type { Command } from '../shared/protocol/commands.ts';
import { SagaboxError } from '../shared/util/errors.ts';
import type { Completion } from './core/index.ts';
import type { Answer, BatchHandler, ExternalHandler, Handler } from './handler-types.ts';
import {
  type CompleteByKeyOptions,
  type CompleteOptions,
  Completer,
  createUnknownTokenError,
  type KeyedCompletion,
} from './runtime/completer.ts';
import { ExpiryLoop } from './runtime/expiry-loop.ts';
import { ExternalRunner } from './runtime/external-runner.ts';
import { KeyRegistrar } from './runtime/key-registrar.ts';
import { RequestProcessor } from './runtime/request-processor.ts';
import type { HandlerRunners, ParticipantDependencies } from './runtime/runner.ts';
import { TransactionalRunner } from './runtime/transactional-runner.ts';
import { type AnyHandler, assertOwnCommand, type HandlerKind, validateHandler } from './runtime/validate-handler.ts';
import { PROCESSED_STEPS } from './store/schema.ts';
import { StepStore } from './store/step-store.ts';

export interface ParticipantOptions extends ReceiverOptions {
  outbox?: OutboxOptions | undefined;
}

const participantOptions = receiverOptionsSchema.extend({ outbox: outboxOptionsSchema.optional() });

/** A service that executes the steps of sagas, each at most once, and compensates them on request. */
export class Participant extends BaseService {
  readonly publish: Publish;
  readonly #handlers = new Map<string, HandlerRunners>();
  readonly #dependencies: ParticipantDependencies;
  readonly #completer: Completer;

  constructor(options: ParticipantOptions) {
    super(new ServiceContainer('createParticipant', options, participantOptions));
    const { service } = this;
    const outbox = service.add(new Outbox(service, options.outbox));
    this.publish = createPublish(service, outbox);
    const store = new StepStore(service, outbox);
    service.add(new DedupeRetention(service, store.schema, PROCESSED_STEPS, options.retentionMs));
    service.add(new ExpiryLoop(service, store, options.retentionMs));
    this.#completer = new Completer(service, store, (name) => this.#handlers.get(name)?.run.command);
    const processor = service.add(
      new RequestProcessor(service, store, this.#handlers, this.#completer, options.leaseMs),
    );
    this.#dependencies = {
      service,
      store,
      inbox: service.add(processor.inbox),
      backlog: processor.backlog,
      keyRegistrar: new KeyRegistrar(service, store),
      middleware: new MiddlewareChain(service),
    };
  }

  /** For an effect in this database. The handler's writes, the step's row and the reply commit together. */
  handle<C extends Command>(command: C, handler: NoInfer<Handler<C>>): this {
    return this.#addHandler('handle', command, handler);
  }

  /** For an effect outside the database. No transaction is held, and an attempt of unknown outcome is undone. */
  handleExternal<C extends Command>(command: C, handler: NoInfer<ExternalHandler<C>>): this {
    return this.#addHandler('handleExternal', command, handler);
  }

  /** As `handle`, for many commands in one transaction. A throw rolls back, and the items run again separately. */
  handleBatch<C extends Command>(command: C, handler: NoInfer<BatchHandler<C>>): this {
    return this.#addHandler('handleBatch', command, handler);
  }

  /** Adds a function that runs around each attempt of every `run` and `compensate`, inside its transaction. */
  use(middleware: Middleware): this {
    this.#dependencies.middleware.add(middleware);
    return this;
  }

  /** Sets the outcome of a deferred command or undo to an output or a `Rejection`. Only the first outcome is recorded. */
  async complete(token: string, answer?: unknown, options?: CompleteOptions): Promise<Completion> {
    const completion = await this.#completer.complete(token, answer, options);
    if (!completion) throw createUnknownTokenError([this.name]);
    return completion;
  }

  /** As `complete`, for the command or undo that returned `defer({ key })`. An answer that arrives first is kept. */
  async completeByKey<C extends Command>(
    command: C,
    key: string,
    answer?: NoInfer<Answer<C>>,
    options?: CompleteByKeyOptions,
  ): Promise<KeyedCompletion> {
    assertOwnCommand(this.name, 'completeByKey', command);
    return this.#completer.completeByKey(command, key, answer, options);
  }

  #addHandler(kind: HandlerKind, command: Command, handler: object): this {
    const definition = { kind, command, handler: handler as AnyHandler };
    validateHandler(this.name, definition);
    if (this.#handlers.has(command.name)) {
      throw new SagaboxError('invalid_definition', `"${this.name}" already has a handler for "${command.name}".`);
    }
    const RunnerClass = kind === 'handleExternal' ? ExternalRunner : TransactionalRunner;
    const run = new RunnerClass(this.#dependencies, definition, 'run');
    this.#handlers.set(command.name, { run, undo: new RunnerClass(this.#dependencies, definition, 'compensate') });
    return this;
  }
}

export function createParticipant(options: ParticipantOptions): Participant {
  return new Participant(options);
}

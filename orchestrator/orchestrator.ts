import { z } from 'zod';
import type { Middleware } from '../shared/messaging/handlers/middleware.ts';
import { type OutboxOptions, outboxOptionsSchema } from '../shared/messaging/outbox/outbox.ts';
import { createPublish, type Publish } from '../shared/messaging/outbox/publish-events.ts';
import {
  BaseService,
  ServiceContainer,
  type ServiceOptions,
  serviceOptions,
} from '../shared/messaging/service-container.ts';
import type { EventContext, EventOptions } from '../shared/messaging/subscriber/event-decoding.ts';
import { Subscriptions } from '../shared/messaging/subscriber/subscriptions.ts';
import { brandClass } from '../shared/util/brand.ts';
import type { OutputOf, Schema } from '../shared/util/validation.ts';
import type { HistoryView } from './core/view.ts';
import { Catalog } from './definition/catalog.ts';
import type { Saga, SignalOf } from './definition/saga.ts';
import { type ActionRequest, type ActionResult, executeAction } from './runtime/actions.ts';
import { type EraseRequest, type EraseResult, eraseSagas } from './runtime/erase-sagas.ts';
import type { BusinessKey, SignalByKeyResult } from './runtime/key-sender.ts';
import { type MigrationReport, migrateSagas, type SagaMigration } from './runtime/migrate-sagas.ts';
import { Runtime } from './runtime/runtime.ts';
import type { ScheduleOptions } from './runtime/schedule.ts';
import { ScheduleRunner } from './runtime/schedule-runner.ts';
import type { SignalOptions } from './runtime/signal-sender.ts';
import { StatusChangeFeed, type StatusChangeHandler, type StatusChangeOptions } from './runtime/status-change-feed.ts';
import { createTriggerHandler, type TriggerMap } from './runtime/triggers.ts';
import { WaitingSignalDelivery } from './runtime/waiting-signal-delivery.ts';
import type {
  CancelOptions,
  SagaApi,
  SignalByKeyOptions,
  StartOptions,
  TransactionOption,
  TypedSagaView,
  WaitOptions,
  WaitResult,
} from './saga-api.ts';
import { SagaOperations } from './saga-operations.ts';
import { createApplicationRetention } from './store/application-retention.ts';
import { listSchedules, type ScheduleView } from './store/schedules.ts';

export const DEFAULT_NAME = 'orchestrator';
const DEFAULT_RETENTION_MS = 30 * 24 * 3_600_000;
/** An event that is older than a purged one becomes a dead letter, so this bounds the lag between partitions. */
const MIN_EVENT_RETENTION_MS = 24 * 3_600_000;

export interface OrchestratorOptions<S extends Saga = Saga> extends Omit<ServiceOptions, 'name'> {
  /** Names its schema and its reply topic. Replicas share it. Default `orchestrator`. */
  name?: string | undefined;
  /** Every version that has live sagas. Child sagas are added automatically. */
  sagas: readonly S[];
  /** How long an ended saga is kept. Until then its id cannot be started again. Default 30 days. */
  retentionMs?: number | undefined;
  outbox?: OutboxOptions | undefined;
}

export const sagasOption: z.ZodType = z.array(
  z.custom((saga) => Array.isArray((saga as Saga | undefined)?.steps), 'Expected the result of defineSaga'),
);

const orchestratorOptions = serviceOptions.extend({
  sagas: sagasOption,
  retentionMs: z.number().min(0).or(z.literal(Infinity)).optional(),
  outbox: outboxOptionsSchema.optional(),
});

export class Orchestrator<S extends Saga = Saga> extends BaseService implements SagaApi<S> {
  /** @internal The support API reaches the store through this. */
  readonly runtime: Runtime;
  readonly publish: Publish;
  readonly #operations: SagaOperations;
  readonly #subscriptions: Subscriptions;
  readonly #statusChanges: StatusChangeFeed;
  readonly #schedules: ScheduleRunner;

  constructor(options: OrchestratorOptions<S>) {
    super(
      new ServiceContainer(
        'createOrchestrator',
        { ...options, name: options?.name ?? DEFAULT_NAME },
        orchestratorOptions,
      ),
    );
    const { service } = this;
    const { sagas, retentionMs = DEFAULT_RETENTION_MS, outbox } = options;
    // This starts first, so that the changes of this process's first timers and replies are already recorded.
    service.add({ start: () => this.#statusChanges.renewSubscriptions() });
    this.runtime = new Runtime(service, new Catalog(sagas), retentionMs, outbox);
    this.publish = createPublish(service, this.runtime.outbox);
    this.#operations = new SagaOperations(this.runtime);
    this.#subscriptions = new Subscriptions(service, { retentionMs: Math.max(retentionMs, MIN_EVENT_RETENTION_MS) });
    this.#statusChanges = service.add(new StatusChangeFeed(this.runtime, this.#subscriptions));
    service.add(new WaitingSignalDelivery(this.runtime, this.#operations.waitingSignalSender, this.#subscriptions));
    this.#schedules = service.add(new ScheduleRunner(service, this.#operations));
    service.add(createApplicationRetention(service));
  }

  startSaga<T extends Saga>(saga: T, options: StartOptions<T>): Promise<{ id: string; created: boolean }> {
    return this.#operations.startSaga(saga, options);
  }

  signal(
    id: string,
    signal: SignalOf<S>,
    options?: SignalOptions & TransactionOption,
  ): Promise<{ duplicate: boolean }> {
    return this.#operations.signal(id, signal, options);
  }

  signalByKey<T extends Saga>(
    saga: T,
    businessKey: BusinessKey,
    signal: SignalOf<T>,
    options?: SignalByKeyOptions,
  ): Promise<SignalByKeyResult> {
    return this.#operations.signalByKey(saga, businessKey, signal, options);
  }

  cancel(id: string, options?: CancelOptions): Promise<void> {
    return this.#operations.cancel(id, options);
  }

  waitFor<T extends Saga = S>(id: string, options?: WaitOptions): Promise<WaitResult<T>> {
    return this.#operations.waitFor<T>(id, options);
  }

  getSaga<T extends Saga = S>(id: string): Promise<TypedSagaView<T> | undefined> {
    return this.#operations.getSaga<T>(id);
  }

  getHistory(id: string): Promise<HistoryView[]> {
    return this.#operations.getHistory(id);
  }

  /** Starts, signals or cancels sagas from a topic's events, once for each event. Call it before `start()`. */
  on<E extends Schema = Schema>(topic: string, map: TriggerMap<OutputOf<E>>, options?: EventOptions<E>): this {
    this.#subscriptions.add(topic, createTriggerHandler(this.#operations, map as TriggerMap), options);
    return this;
  }

  /**
   * Calls `handler` in a transaction, once for each change of status of any version of `saga`, whichever process made
   * it. The changes of one saga are handled in order. Call it before `start()`.
   */
  onStatusChange<T extends Saga>(saga: T, handler: StatusChangeHandler<T>, options?: StatusChangeOptions): this {
    this.#statusChanges.addHandler(this.#operations.getDefinition(saga), handler as StatusChangeHandler, options);
    return this;
  }

  /** Runs `middleware` around each attempt of a status handler or topic trigger. Call it before `start()`. */
  use(middleware: Middleware<EventContext>): this {
    this.#subscriptions.use(middleware);
    return this;
  }

  /** Starts `saga` at each time of a cron expression, once over all replicas. Call it before `start()`. */
  addSchedule<T extends Saga>(saga: T, options: ScheduleOptions<T>): this {
    this.#schedules.addSchedule(this.#operations.getDefinition(saga), options);
    return this;
  }

  /** Returns the schedules of all replicas, by name, with their next and last runs. */
  async listSchedules(): Promise<ScheduleView[]> {
    await this.runtime.prepareReads();
    return listSchedules(this.service.db);
  }

  /** Applies an operator's action: retry, compensate, resolve-step, pause, resume, abandon or clear-conflict. */
  async act(id: string, request: ActionRequest): Promise<ActionResult> {
    await (request?.dryRun ? this.#operations.prepareRead(id) : this.#operations.prepareWrite(id));
    return executeAction(this.runtime, id, request);
  }

  /** Moves live sagas from one version to another. A saga that cannot be migrated keeps its version, and is reported. */
  async migrateSagas<From extends Saga, To extends Saga>(migration: SagaMigration<From, To>): Promise<MigrationReport> {
    await (migration?.dryRun ? this.runtime.prepareReads() : this.runtime.prepareWrites());
    return migrateSagas(this.runtime, migration);
  }

  /** Erases the values of the sagas with a business `key` or an `id`, and of their families. Refuses live sagas. */
  eraseSagas(request: EraseRequest): Promise<EraseResult> {
    return eraseSagas(this.runtime, this.#subscriptions, request);
  }
}

brandClass(Orchestrator, 'Orchestrator');

export function createOrchestrator<S extends Saga>(options: OrchestratorOptions<S>): Orchestrator<S> {
  return new Orchestrator(options);
}

import type { Statement } from '../../postgres/pipeline/pipeline.ts';
import type { Message } from '../../protocol/message.ts';
import { MESSAGE_OVERHEAD_BYTES } from '../../service/memory-budget.ts';
import type { ServiceContainer } from '../service-container.ts';
import { addRoutes, DEFAULT_ROUTE, planBatches, type SendPlan } from '../transport/sharded-table/cursor-groups.ts';
import type { InFlightBatch } from '../transport/sharded-table/in-flight-tracker.ts';
import { NEVER } from '../transport/sharded-table/poll-interval.ts';
import { type Producer, parseRouteTopic, type Route } from '../transport/transport.ts';
import { PollScheduler } from './poll-scheduler.ts';
import { type OutboxReadRequest, Prefetcher } from './prefetcher.ts';
import type { OutboxReader, OutboxRow } from './reader.ts';
import { Relay, type RelayStores } from './relay.ts';

/** The built-in relay. It reads the committed rows of its shards page by page, and sends them to the transport. */
export class PollingRelay extends Relay {
  readonly #reader: OutboxReader;
  readonly #prefetcher: Prefetcher;
  readonly #scheduler = new PollScheduler();
  /** The send of the previous page, which the next read overlaps. It never rejects: it sets `#sendFailure`. */
  #pendingSend: Promise<void> = Promise.resolve();
  #sendFailure: { error: unknown } | undefined;
  /** True from a failed send until an iteration succeeds. */
  #isRecovering = false;

  constructor(service: ServiceContainer, stores: RelayStores, reader: OutboxReader) {
    super(service, stores);
    this.#reader = reader;
    this.#prefetcher = new Prefetcher(reader);
  }

  async start(shardCount: number | undefined): Promise<void> {
    const { routes } = await this.openProducer();
    routes?.watch(() => {
      this.inFlight.updateGroups((groups) => addRoutes(groups, routes.getCurrent()));
      this.notifyCommit();
    });
    await this.leases.start(shardCount);
    this.loop.start();
  }

  /** Called when this process has committed rows. `expectsMore` is as for `Outbox.wake`. */
  notifyCommit(expectsMore?: boolean): void {
    this.#prefetcher.recordCommit();
    this.loop.wake(this.#scheduler.notifyCommit(expectsMore));
  }

  /** Called when another process has committed rows. The scheduler then polls faster, since more may follow. */
  notifyRemoteCommit(): void {
    this.#prefetcher.recordCommit();
    this.loop.wake();
  }

  override async stop(deadline: AbortSignal): Promise<void> {
    await super.stop(deadline).finally(() => this.#reader.payloadCache.deleteExpired(0));
  }

  cachePayloads(messages: readonly Message[]): void {
    if (this.producer && this.leases.ownedShards.length > 0) this.#reader.payloadCache.add(messages);
  }

  createPrefetchStatement(): Statement | undefined {
    if (!this.#prefetcher.isEnabled || !this.canDeliver) return undefined;
    return this.#prefetcher.createStatement(this.#createReadRequest());
  }

  protected override onRowsExpected(): void {
    this.#scheduler.expectRows();
    super.onRowsExpected();
  }

  protected override async flush(): Promise<void> {
    this.#scheduler.skipLinger();
    // Shutdown does not wait for the end of a transport outage.
    if (!this.#isRecovering && !this.#sendFailure) await this.runIteration();
  }

  protected async runIteration(): Promise<number> {
    const { producer, sender } = this;
    this.#prefetcher.isEnabled = false;
    this.#reader.payloadCache.deleteExpired();
    if (!producer || !this.canDeliver || this.inFlight.readGroups.length === 0) return NEVER;
    if (sender.retries.getDelayMs() === 0) {
      await this.#waitForPendingSend();
      await sender.retryBlocked(producer);
    }
    const delayMs = this.#scheduler.getRemainingLingerMs() || (await this.#relayNextPages(producer));
    return this.canDeliver ? Math.min(delayMs, sender.retries.getDelayMs()) : NEVER;
  }

  /** Reads one page for each cursor group and starts sending. Returns the delay before the next iteration. */
  async #relayNextPages(producer: Producer): Promise<number> {
    const { leases } = this;
    const poll = this.#scheduler.beginPoll();
    const prefetched = this.#prefetcher.takeResult();
    const isPrefetched = prefetched !== undefined && this.#isCurrent(prefetched.request);
    const request = isPrefetched ? prefetched.request : this.#createReadRequest();
    const pages = isPrefetched ? [prefetched.page] : await this.#reader.readPages(request);
    if (!isPrefetched) this.#scheduler.recordRead(poll);
    await this.#waitForPendingSend();
    if (!this.canDeliverPages(pages)) return NEVER;
    if (!this.#isCurrent(request)) {
      if (poll.wereRowsExpected) this.#scheduler.expectRows();
      this.#scheduler.skipLinger();
      return 0;
    }

    // A page that was discarded above, or by the prefetcher, is read again, and must still find its payloads cached.
    for (const { rows } of pages) this.#reader.payloadCache.deleteAll(rows);
    const plan = planBatches(request, pages, this.getReadableRoutes());
    this.#pendingSend = this.#sendBatches(producer, plan);
    // After a failure, the loop must not count an iteration as successful until its send has succeeded.
    if (this.#isRecovering) await this.#waitForPendingSend();
    this.#isRecovering = false;

    const hasMore = pages.some((page) => page.hasMore);
    const shardFraction = leases.ownedShards.length / leases.shardCount;
    const delayMs = this.#scheduler.finishPoll(poll, { rowCount: plan.rowCount, hasMore, shardFraction });
    this.#prefetcher.isEnabled = !hasMore;
    return delayMs;
  }

  #createReadRequest(): OutboxReadRequest {
    return { ...this.createReadRequest(), blockedKeysVersion: this.sender.blockedKeysVersion };
  }

  #isCurrent({ allGroups, blockedKeysVersion }: OutboxReadRequest): boolean {
    return allGroups === this.inFlight.readGroups && blockedKeysVersion === this.sender.blockedKeysVersion;
  }

  /** Resolves when the producer has accepted the batches. The durable cursors move later, once they are durable. */
  async #sendBatches(producer: Producer, { batches, nextGroups }: SendPlan<OutboxRow>): Promise<void> {
    const { inFlight } = this;
    const { generation } = this.service.db.timeline;
    const sends = batches.map(({ rows, routes }) => ({ rows, routes, tracked: this.#trackRows(rows, routes) }));
    inFlight.readGroups = nextGroups;
    const handleFailure = (batch: InFlightBatch, error: unknown): void => {
      if (!inFlight.rewind(batch)) return;
      this.#sendFailure = { error };
      this.loop.wake();
    };
    try {
      for (const { rows, routes, tracked } of sends) {
        const { durable, durableByRoute } = await this.sender.sendRows(producer, rows, generation, routes);
        for (const batch of tracked) {
          (durableByRoute?.get(batch.route) ?? durable).then(
            () => inFlight.acknowledge(batch),
            (error: unknown) => handleFailure(batch, error),
          );
        }
        // An unreachable object that is not yet collected often still references the array, and would retain its rows.
        rows.length = 0;
      }
    } catch (error) {
      for (const batch of sends.flatMap(({ tracked }) => tracked)) handleFailure(batch, error);
    }
    const retryDelayMs = this.sender.retries.getDelayMs();
    if (retryDelayMs !== NEVER) this.loop.wake(retryDelayMs);
  }

  /** Adds an in-flight batch for each of `routes` that has rows. */
  #trackRows(rows: readonly OutboxRow[], routes: readonly Route[] = [DEFAULT_ROUTE]): InFlightBatch[] {
    return routes.flatMap((route) => {
      const topic = route === DEFAULT_ROUTE ? undefined : parseRouteTopic(route);
      let byteCount = 0;
      for (const row of rows) {
        if (topic === undefined || row.topic === topic) byteCount += row.payload.length + MESSAGE_OVERHEAD_BYTES;
      }
      return byteCount > 0 ? [this.inFlight.addBatch(route, byteCount)] : [];
    });
  }

  /** Throws if a send has failed since the previous call. */
  async #waitForPendingSend(): Promise<void> {
    await this.#pendingSend;
    const failure = this.#sendFailure;
    if (!failure) return;
    this.#sendFailure = undefined;
    this.#isRecovering = true;
    throw failure.error;
  }
}

import { Gauge } from 'prom-client';
import type { ServiceContext } from '../../service/context.ts';

/** Registers `sagabox_outbox_<name>`. It is NaN if `read` fails, so that a scrape succeeds during a database outage. */
export function addOutboxGauge(service: ServiceContext, name: string, help: string, read: () => Promise<number>): void {
  async function collect(this: Gauge): Promise<void> {
    if (service.running) this.set(await read().catch(() => Number.NaN));
  }
  new Gauge({ name: `sagabox_outbox_${name}`, help, registers: [service.metrics], collect });
}

// The load generator in each system's process: closed loops that each start a saga and wait for it to end.
import { cpus } from 'node:os';
import { setTimeout as sleep } from 'node:timers/promises';
import { createOrder, type Order } from './workload.ts';

export interface RunPlan {
  url: string;
  brokers?: string[] | undefined;
  usesPostgresTransport?: boolean | undefined;
  batch?: boolean | undefined;
  groupCommit?: boolean | undefined;
  /** The `concurrency` of the handler that reserves stock. */
  reserveConcurrency?: number | undefined;
  /** Each reservation and release also updates one row that all orders share. */
  updatesHotRow?: boolean | undefined;
  retentionMs?: number | undefined;
  /** The prefix of order ids, which is unique per replica. */
  prefix: string;
  inFlight: number;
  warmUpSeconds: number;
  /** The load is measured in this many windows of `seconds` each. */
  windows: number;
  seconds: number;
  latencySeconds: number;
  idleSeconds: number;
}

export interface MeasurementWindow {
  sagasPerSecond: number;
  /** The CPU time of the whole machine, per saga. */
  machineMicros: number;
  rssMb: number;
}

export interface RunReport {
  orders: number;
  declined: number;
  windows: MeasurementWindow[];
  p50Ms: number;
  p99Ms: number;
  peakMb: number;
  idleCpuPercent: number;
}

export interface System {
  /** Resolves when the saga has ended: true if it completed, false if it was compensated. */
  place(order: Order): Promise<boolean>;
  stop(): Promise<void>;
}

export const plan: RunPlan = JSON.parse(process.argv[2] ?? '{}');

const readProcessCpuMicros = (): number => process.cpuUsage().user + process.cpuUsage().system;
const readMachineCpuMicros = (): number =>
  1000 * cpus().reduce((sum, { times }) => sum + times.user + times.nice + times.sys + times.irq, 0);

/** Prints the report as the last line of standard output. */
export async function measureSystem(system: System): Promise<void> {
  let orderCount = 0;
  let declinedCount = 0;
  let endedCount = 0;
  const placeNextOrder = async (): Promise<void> => {
    const order = createOrder(plan.prefix, orderCount++);
    if (order.declined) declinedCount++;
    const isCompleted = await system.place(order);
    if (isCompleted === order.declined)
      throw new Error(`${order.orderId} has the wrong outcome: completed=${isCompleted}.`);
    endedCount++;
  };

  let isLoadRunning = true;
  const loops = Array.from({ length: plan.inFlight }, async () => {
    while (isLoadRunning) await placeNextOrder();
  });
  await sleep(plan.warmUpSeconds * 1000);
  const windows: MeasurementWindow[] = [];
  while (windows.length < plan.windows) {
    const start = { at: performance.now(), endedCount, machineMicros: readMachineCpuMicros() };
    await sleep(plan.seconds * 1000);
    const sagaCount = endedCount - start.endedCount;
    windows.push({
      sagasPerSecond: (1000 * sagaCount) / (performance.now() - start.at),
      machineMicros: (readMachineCpuMicros() - start.machineMicros) / sagaCount,
      rssMb: process.memoryUsage.rss() / 2 ** 20,
    });
  }
  isLoadRunning = false;
  await Promise.all(loops);

  const latenciesMs: number[] = [];
  for (const deadline = performance.now() + plan.latencySeconds * 1000; performance.now() < deadline;) {
    const startedAt = performance.now();
    await placeNextOrder();
    latenciesMs.push(performance.now() - startedAt);
  }
  latenciesMs.sort((a, b) => a - b);

  // Wait `idleSeconds` before measuring, so that the poll intervals have backed off.
  await sleep(plan.idleSeconds * 1000);
  const idleStartMicros = readProcessCpuMicros();
  await sleep(plan.idleSeconds * 1000);
  const report: RunReport = {
    orders: orderCount,
    declined: declinedCount,
    windows,
    p50Ms: latenciesMs[Math.floor(latenciesMs.length / 2)] ?? 0,
    p99Ms: latenciesMs[Math.floor(latenciesMs.length * 0.99)] ?? 0,
    peakMb: process.resourceUsage().maxRSS / 1024,
    idleCpuPercent: plan.idleSeconds && (readProcessCpuMicros() - idleStartMicros) / plan.idleSeconds / 10_000,
  };
  await system.stop();
  process.stdout.write(`\n${JSON.stringify(report)}\n`, () => process.exit(0));
}

// Compares Sagabox with Restate and DBOS on the order workload. Runs are interleaved, and each result is a median.
// Usage: npm run bench [-- --rounds 3 --seconds 8 --cloud --hot-row --only PATTERN --chart docs/images/throughput.svg]
import { spawnSync } from 'node:child_process';
import { existsSync, writeFileSync } from 'node:fs';
import { networkInterfaces } from 'node:os';
import { fileURLToPath } from 'node:url';
import { parseArgs } from 'node:util';
import { fetchKafkaJars, runProgram, startKafka, startProxy } from '../scripts/services/index.ts';
import { renderBarChart } from './chart.ts';
import { median } from './measurement.ts';
import {
  getSagaRate,
  runOnNewDatabase,
  type StorageReport,
  type SystemName,
  startBenchPostgres,
} from './orders/harness.ts';
import type { RunPlan } from './orders/worker.ts';
import peers from './peers/package.json' with { type: 'json' };
import { formatInteger, printMachine, printTable } from './table.ts';

const { values: args } = parseArgs({
  options: {
    rounds: { type: 'string', default: '3' },
    seconds: { type: 'string', default: '8' },
    /** Adds 1 ms of latency between the services and the database. */
    cloud: { type: 'boolean' },
    /** Every order also updates one stock row, and each WAL flush takes 2 ms longer. */
    'hot-row': { type: 'boolean' },
    /** A regular expression for the labels of the variants to run beside Restate. */
    only: { type: 'string', default: '' },
    chart: { type: 'string' },
  },
});

interface Variant {
  label: string;
  system: SystemName;
  plan: Partial<RunPlan>;
  usesKafka: boolean;
  reports: StorageReport[];
}

function createVariant(label: string, system: SystemName, plan: Partial<RunPlan>, usesKafka = false): Variant {
  return { label, system, plan, usesKafka, reports: [] };
}

const getPeerVersion = (name: keyof typeof peers.dependencies): string => peers.dependencies[name].replace(/.*@/, '');

// Each `inFlight` is the concurrency at which that system has its highest throughput.
const restate = createVariant(`Restate ${getPeerVersion('@restatedev/restate-server')}`, 'restate', { inFlight: 256 });
const variants = [
  createVariant('Sagabox, in process', 'sagabox', { inFlight: 384 }),
  restate,
  createVariant('Sagabox, in process, groupCommit', 'sagabox', { inFlight: 512, groupCommit: true }),
  createVariant('Sagabox, in process, groupCommit, concurrency 1', 'sagabox', {
    inFlight: 512,
    groupCommit: true,
    reserveConcurrency: 1,
  }),
  createVariant('Sagabox, in process, batch handlers', 'sagabox', { inFlight: 512, batch: true }),
  createVariant(`DBOS ${getPeerVersion('dbos-sdk-5')}`, 'dbos', { inFlight: 64 }),
  createVariant('Sagabox over Kafka', 'sagabox', { inFlight: 512 }, true),
  createVariant('Sagabox over Postgres', 'sagabox', { inFlight: 512, usesPostgresTransport: true }),
  createVariant('Sagabox over Kafka, groupCommit', 'sagabox', { inFlight: 512, groupCommit: true }, true),
  createVariant('Sagabox over Kafka, batch handlers', 'sagabox', { inFlight: 512, batch: true }, true),
  createVariant(`DBOS ${getPeerVersion('@dbos-inc/dbos-sdk')}, datasource`, 'dbosDatasource', { inFlight: 64 }),
].filter((variant) => {
  const { label, system, plan, usesKafka } = variant;
  if (usesKafka && args.cloud) return false;
  if (plan.reserveConcurrency && !args['hot-row']) return false;
  // These two have their own SQL, which does not update the shared row.
  if (args['hot-row'] && (plan.batch || system === 'dbosDatasource')) return false;
  return variant === restate || new RegExp(args.only).test(label);
});

/**
 * Restate's server makes outbound requests even with telemetry off. On Linux, this function therefore runs the
 * benchmark again in a network namespace that has only loopback.
 */
async function isolateNetwork(): Promise<void> {
  const addresses = Object.values(networkInterfaces()).flat();
  const hasExternalInterface = addresses.some((address) => address && !address.internal);
  if (process.env.BENCH_ISOLATED && !hasExternalInterface) return;
  const peersDirectory = fileURLToPath(new URL('peers', import.meta.url));
  if (!existsSync(`${peersDirectory}/node_modules`)) await runProgram('npm', ['ci'], { cwd: peersDirectory });
  await fetchKafkaJars();
  if (process.platform !== 'linux') return;
  const userFlags = process.getuid?.() === 0 ? [] : ['--map-current-user', '--keep-caps'];
  const command = [process.execPath, ...process.execArgv, ...process.argv.slice(1)];
  const unshareArgs = ['--net', ...userFlags, 'sh', '-c', 'ip link set lo up && exec "$@"', 'sh', ...command];
  const env = { ...process.env, BENCH_ISOLATED: '1' };
  const { status, error } = spawnSync('unshare', unshareArgs, { stdio: 'inherit', env });
  if (error) throw error;
  process.exit(status ?? 1);
}

await isolateNetwork();
printMachine();
const postgres = await startBenchPostgres(args['hot-row'] ? { commit_delay: 2000, commit_siblings: 0 } : {});
const proxy = args.cloud ? await startProxy(postgres.port) : undefined;
proxy?.delay(1, 'replies');
const url = proxy?.rewriteUrl(postgres.url) ?? postgres.url;
const needsKafka = variants.some(({ usesKafka }) => usesKafka);
const kafka = needsKafka ? await startKafka({ jvm: ['-Xms1g', '-Xmx1g'] }) : undefined;
// Warm up the broker's JIT compiler.
if (kafka) await runOnNewDatabase(url, 'sagabox', { inFlight: 64, brokers: kafka.brokers, latencySeconds: 15 });

for (let round = 1; round <= Number(args.rounds); round++) {
  for (const { label, system, plan, usesKafka, reports } of variants) {
    const brokers = usesKafka ? kafka?.brokers : undefined;
    const runPlan = {
      seconds: Number(args.seconds),
      latencySeconds: 3,
      brokers,
      updatesHotRow: args['hot-row'],
      ...plan,
    };
    const report = await runOnNewDatabase(url, system, runPlan);
    reports.push(report);
    const rate = formatInteger(getSagaRate(report));
    console.log(`Round ${round}: ${label}: ${rate} sagas/s, p50 ${report.p50Ms.toFixed(2)} ms`);
  }
}

const getMedianRate = ({ reports }: Variant): number => median(reports.map(getSagaRate));
printTable(
  ['System', 'Sagas/s', 'Range', '× Restate', 'p50, ms', 'p99, ms', 'CPU, ms', 'WAL, KB', 'Kept, KB', 'Peak MB'],
  variants.map((variant) => {
    const rates = variant.reports.map(getSagaRate);
    const formatMedian = (getValue: (report: StorageReport) => number): string =>
      median(variant.reports.map(getValue)).toFixed(1);
    return [
      variant.label,
      getMedianRate(variant),
      `${formatInteger(Math.min(...rates))}–${formatInteger(Math.max(...rates))}`,
      (getMedianRate(variant) / getMedianRate(restate)).toFixed(2),
      formatMedian(({ p50Ms }) => p50Ms),
      formatMedian(({ p99Ms }) => p99Ms),
      formatMedian(({ windows }) => median(windows.map(({ machineMicros }) => machineMicros / 1000))),
      formatMedian(({ walBytes }) => walBytes / 1000),
      variant.system === 'sagabox' ? formatMedian(({ keptBytes }) => keptBytes / 1000) : '',
      Math.max(...variant.reports.map(({ peakMb }) => peakMb)),
    ];
  }),
);
if (args.chart) {
  const bars = variants.map((variant) => ({
    label: variant.label,
    value: getMedianRate(variant),
    isHighlighted: variant.system === 'sagabox',
  }));
  bars.sort((a, b) => b.value - a.value);
  writeFileSync(args.chart, renderBarChart('Order sagas per second', bars));
}
await Promise.all([kafka?.close(), proxy?.close(), postgres.close()]);

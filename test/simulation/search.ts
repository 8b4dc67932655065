import * as fc from 'fast-check';
import { Deployment } from './deployment.ts';
import { schedules, simulate } from './simulate.ts';
import { IMPLEMENTATION, SimulatedCluster } from './simulated-cluster.ts';
import { SITUATIONS } from './situations.ts';
import { focusedCharts } from './statechart-arbitraries.ts';

/** Building a chart's machines costs more than a history does, so each chart runs with several schedules. */
const SCHEDULES_PER_CHART = 20;
const MAX_TRACE_EVENTS = 100;

/**
 * Runs `count` histories from `seed`, and returns how many of them reached each situation.
 * A failure is shrunk unless `shrink` is false, and is thrown with its seed and trace.
 */
export async function searchHistories({ seed, count, implementation = IMPLEMENTATION, shrink = true }) {
  const situationCounts = Object.fromEntries(SITUATIONS.map((name) => [name, 0]));
  const charts = await fc.sample(focusedCharts, {
    seed,
    numRuns: Math.ceil(count / SCHEDULES_PER_CHART),
    plugins: [fc.unbiased()],
  });
  for (const [chartIndex, subject] of charts.entries()) {
    const deployment = new Deployment(subject.chart);
    const firstIndex = chartIndex * SCHEDULES_PER_CHART;
    const numRuns = Math.min(SCHEDULES_PER_CHART, count - firstIndex);
    const chartSeed = Math.imul(seed, 1_000_003) + chartIndex;
    const chartSchedules = await fc.sample(schedules, { seed: chartSeed, numRuns, plugins: [fc.unbiased()] });
    for (const [index, schedule] of chartSchedules.entries()) {
      const cluster = new SimulatedCluster(deployment, schedule, implementation);
      try {
        simulate(cluster, subject.focus);
      } catch (error) {
        const history = shrink ? await shrinkHistory([subject, schedule], error, implementation) : [subject, schedule];
        throw createReport(history, implementation, `--seed ${seed} --count ${firstIndex + index + 1}`);
      }
      for (const name of cluster.situations) situationCounts[name]++;
    }
  }
  return situationCounts;
}

/** Runs the `history` of a failure report. Returns its cluster, and its error if it fails. */
export function replayHistory([{ focus, chart }, schedule], implementation = IMPLEMENTATION) {
  const cluster = new SimulatedCluster(new Deployment(chart), schedule, implementation);
  try {
    simulate(cluster, focus);
    return { cluster, error: undefined };
  } catch (error) {
    return { cluster, error };
  }
}

/** Returns a smaller history that fails at the same assertion as `error`. */
async function shrinkHistory(history, error, implementation) {
  const property = fc.property(focusedCharts, schedules, (...candidate) => {
    return getTopStackFrame(replayHistory(candidate, implementation).error) !== getTopStackFrame(error);
  });
  let smallest = history;
  const onAllRunsComplete = ({ counterexample }) => {
    smallest = counterexample ?? history;
  };
  const plugins = [() => ({ onAllRunsComplete })];
  await fc.assert(property, { examples: [history], numRuns: 1, noDefaultPlugins: true, plugins });
  return smallest;
}

function getTopStackFrame(error) {
  return error?.stack.match(/^ +at .*$/m)[0];
}

function createReport(history, implementation, commandArguments) {
  const { cluster, error } = replayHistory(history, implementation);
  const lines = [
    error.message,
    `Reproduce: npm run simulate -- ${commandArguments}`,
    JSON.stringify(history),
    ...cluster.events.slice(-MAX_TRACE_EVENTS).map(formatEvent),
  ];
  return new Error(lines.join('\n'), { cause: error });
}

function formatEvent({ at, release, id, input, history }) {
  const entries = history.map(({ type, step }) => (step === undefined ? type : `${type}#${step + 1}`));
  const replica = release === 'old' ? ' (old replica)' : '';
  return `${at} ${id}${replica} ${input ? JSON.stringify(input) : '(same transaction)'}\n    ${entries.join(' ')}`;
}

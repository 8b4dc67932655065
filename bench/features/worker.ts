import { FeatureHarness } from './harness.ts';
import { SCENARIOS } from './scenarios.ts';

const { url, name, size } = JSON.parse(process.argv[2] ?? '{}');
const value = await SCENARIOS[name]?.run(new FeatureHarness(url), size);
process.stdout.write(`\n${JSON.stringify({ value, peakMb: process.resourceUsage().maxRSS / 1024 })}\n`, () =>
  process.exit(0),
);

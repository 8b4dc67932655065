// The measured service, in its own process so that its memory excludes the benchmark's modules. On SIGUSR2 it commits
// 50 times per second.
import { setTimeout as sleep } from 'node:timers/promises';
import pg from 'pg';
import { publishAndCommit, startOutbox } from './publishing.ts';

export interface ServicePlan {
  name: string;
  url: string;
  brokers: string;
  relay: true | 'debezium';
  bytes: number;
  commits: number;
}

const { name, url, brokers, relay, bytes, commits }: ServicePlan = JSON.parse(process.argv[2] ?? '{}');
const pool = new pg.Pool({ connectionString: url });
const outbox = await startOutbox(name, pool, brokers, { relay });
process.on('SIGUSR2', async () => {
  const commitTimes: number[] = [];
  for (let index = 0; index < commits; index++) {
    const [committedAt] = await Promise.all([publishAndCommit(pool, outbox, 'pings', [`${index}`], bytes), sleep(20)]);
    commitTimes.push(committedAt);
  }
  console.log(`committed ${JSON.stringify(commitTimes)}`);
});
console.log('started');

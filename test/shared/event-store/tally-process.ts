import { createTally, createVote } from './tally.ts';

// Publishes votes `from` to `to` on each key, and prints each number that Kafka has acknowledged for all of them.
const [url, topicPrefix, from, to] = process.argv.slice(2);
const tally = createTally(url, topicPrefix);
await tally.start();
for (let n = Number(from); n < Number(to); n++) {
  const receipts = await Promise.all([...'abcd'].map((key) => tally.publish(createVote(key, n))));
  console.log(`acknowledged ${n}`);
  if (n % 50 === 0) await tally.waitFor(receipts[0].id);
}

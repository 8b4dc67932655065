// A child process of run.ts. It runs each batch that it is sent, and answers with the counts or the failure.
import { searchHistories } from './search.ts';

process.on('message', async (batch) => {
  try {
    process.send({ situationCounts: await searchHistories(batch) });
  } catch (error) {
    process.send({ failure: `${error.message}\n${(error.cause ?? error).stack}` });
  }
});

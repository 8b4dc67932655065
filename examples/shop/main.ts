// Runs the named services in this process, or all of them: npm run shop -- [service...]

import { readSettings } from './settings.ts';
import { parseServiceNames, startShop } from './shop.ts';
import { runUntilSignal } from './shutdown.ts';

await runUntilSignal(async (onStop) => {
  const names = parseServiceNames(process.argv.slice(2));
  const shop = await startShop(readSettings(), names);
  onStop(shop.stop);
  console.log(`Serving ${names.join(', ')} at ${shop.url}`);
});

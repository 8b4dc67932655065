import { expect, test } from 'vitest';
import { createTestDatabase } from '../helpers/database.ts';
import { launchTestScript } from '../helpers/services.ts';

test('the trip example books, refuses and expires trips, and leaves the correct number of free seats and rooms', async () => {
  const { url, rows } = await createTestDatabase();
  const script = new URL('../../examples/trip/main.ts', import.meta.url);
  const output = await launchTestScript(script, { env: { DATABASE_URL: url } }).waitForSuccess();
  expect(output.match(/^[^(]+(?= \()/gm)).toEqual(
    [
      'Cheap enough: completed',
      'Approved: completed',
      'Refused: compensated',
      'Nobody answered: compensated',
      'No rooms: compensated',
    ].map((line) => expect.stringContaining(line)),
  );
  const availability = await rows('select free from trip.places order by city, kind');
  expect(availability.map(({ free }) => free)).toEqual([999, 999, 999, 999, 0, 1000]);
  expect(await rows('select from trip.tickets')).toHaveLength(2);
});

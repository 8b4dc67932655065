// Books five trips, each with a different outcome. It uses DATABASE_URL, or else a temporary Postgres.
import { randomUUID } from 'node:crypto';
import pg from 'pg';
import { createOrchestrator, localTransport } from 'sagabox';
import { startPostgres } from '../../scripts/services/index.ts';
import { trip } from './saga.ts';
import { createSuppliers } from './suppliers.ts';

const postgres = process.env.DATABASE_URL ? undefined : await startPostgres();
const pool = new pg.Pool({ connectionString: postgres?.url ?? process.env.DATABASE_URL });
const transport = localTransport();
const orchestrator = createOrchestrator({ name: 'trips', pool, transport, sagas: [trip] });
const services = [...(await createSuppliers(pool, transport)), orchestrator];
await Promise.all(services.map((service) => service.start()));

async function bookTrip(label: string, city: string, decision?: 'approve' | 'refuse'): Promise<void> {
  const id = randomUUID();
  await orchestrator.startSaga(trip, { id, input: { tripId: id, city, approveWithinMs: decision ? 60_000 : 1000 } });
  // The signal may arrive before the holds complete. It is buffered until the machine can accept it.
  if (decision) await orchestrator.signal(id, { type: decision, by: 'manager' }, { key: 'decision' });
  const { status, steps } = await orchestrator.waitFor(id);
  console.log(`${label}: ${status} (${steps.map((step) => `${step.name} ${step.status}`).join(', ')})`);
}

await bookTrip('Cheap enough', 'Porto');
await bookTrip('Approved', 'Tokyo', 'approve');
await bookTrip('Refused', 'Tokyo', 'refuse');
await bookTrip('Nobody answered', 'Tokyo');
await bookTrip('No rooms', 'Venice');

await Promise.all(services.map((service) => service.stop()));
await pool.end();
await postgres?.close();

import type pg from 'pg';
import { createParticipant, type Handler, type Participant, type Transport } from 'sagabox';
import { holdFlight, holdRoom, issueTicket } from './saga.ts';

const SCHEMA_SQL = `
create schema if not exists trip;
create table if not exists trip.places (kind text, city text, free int not null, cents int not null, primary key (kind, city));
create table if not exists trip.tickets (trip_id text primary key);
insert into trip.places values
  ('seat', 'Porto', 1000, 18000), ('room', 'Porto', 1000, 24000),
  ('seat', 'Tokyo', 1000, 120000), ('room', 'Tokyo', 1000, 60000),
  ('seat', 'Venice', 1000, 20000), ('room', 'Venice', 0, 90000)
on conflict do nothing`;

/** The airline and the hotel chain. They share a table here only to keep the example short. */
export async function createSuppliers(pool: pg.Pool, transport: Transport): Promise<Participant[]> {
  await pool.query(SCHEMA_SQL);
  const flights = createParticipant({ name: 'flights', pool, transport });
  flights.handle(holdFlight, createHoldHandler('seat'));
  flights.handle(issueTicket, {
    async run({ tripId }, { client }) {
      await client.query('insert into trip.tickets values ($1)', [tripId]);
    },
  });
  const hotels = createParticipant({ name: 'hotels', pool, transport });
  hotels.handle(holdRoom, createHoldHandler('room'));
  return [flights, hotels];
}

function createHoldHandler(kind: 'seat' | 'room'): Handler<typeof holdRoom> {
  return {
    async run({ city }, { client }) {
      const { rows } = await client.query<{ cents: number }>(
        'update trip.places set free = free - 1 where kind = $1 and city = $2 and free > 0 returning cents',
        [kind, city],
      );
      if (!rows[0]) throw holdRoom.rejection('sold_out', { city });
      return rows[0];
    },
    async compensate({ city }, { client }) {
      await client.query('update trip.places set free = free + 1 where kind = $1 and city = $2', [kind, city]);
    },
  };
}

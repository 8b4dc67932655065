// Holds a flight and a room in parallel, then issues the ticket. An expensive trip needs approval before a deadline.
import { defineCommand, defineSaga, step } from 'sagabox';
import { assign, setup } from 'xstate';
import { z } from 'zod';

export const Trip = z.object({
  tripId: z.string().min(1),
  city: z.string().min(1),
  approveWithinMs: z
    .int()
    .positive()
    .default(3 * 24 * 3_600_000),
});
export type Trip = z.output<typeof Trip>;

const Booking = Trip.pick({ tripId: true, city: true });
const Hold = z.object({ cents: z.int() });
const rejections = { sold_out: z.object({ city: z.string() }) };

export const holdFlight = defineCommand({
  participant: 'flights',
  name: 'hold',
  input: Booking,
  output: Hold,
  rejections,
});
export const holdRoom = defineCommand({
  participant: 'hotels',
  name: 'hold',
  input: Booking,
  output: Hold,
  rejections,
});
export const issueTicket = defineCommand({
  participant: 'flights',
  name: 'issue',
  input: Booking,
  effect: 'irreversible',
});

const APPROVAL_THRESHOLD_CENTS = 100_000;

interface Context extends Trip {
  cents: number;
  approvedBy: string | null;
}

const toBookingInput = ({ context: { tripId, city } }: { context: Context }): z.input<typeof Booking> => ({
  tripId,
  city,
});
const addPrice = (context: Context, hold: { cents: number }): Partial<Context> => ({
  cents: context.cents + hold.cents,
});

export const trip = defineSaga({
  name: 'trip',
  version: 1,
  input: Trip,
  signals: { approve: z.object({ by: z.string() }), refuse: z.object({ by: z.string() }) },
  keys: ({ city }) => ({ city }),
  machine: setup({
    types: {} as { input: Trip; context: Context; events: { type: 'approve' | 'refuse'; by: string } },
    actors: {
      holdFlight: step(holdFlight, { timeoutMs: 60_000 }),
      holdRoom: step(holdRoom, { timeoutMs: 60_000 }),
      issueTicket: step(issueTicket),
    },
    delays: { approvalDeadline: ({ context }) => context.approveWithinMs },
  }).createMachine({
    context: ({ input }) => ({ ...input, cents: 0, approvedBy: null }),
    initial: 'holding',
    states: {
      // If either hold fails, the other is released.
      holding: {
        type: 'parallel',
        states: {
          flight: {
            initial: 'asking',
            states: {
              asking: {
                invoke: {
                  src: 'holdFlight',
                  input: toBookingInput,
                  onDone: { target: 'held', actions: assign(({ context, event }) => addPrice(context, event.output)) },
                },
              },
              held: { type: 'final' },
            },
          },
          room: {
            initial: 'asking',
            states: {
              asking: {
                invoke: {
                  src: 'holdRoom',
                  input: toBookingInput,
                  onDone: { target: 'held', actions: assign(({ context, event }) => addPrice(context, event.output)) },
                },
              },
              held: { type: 'final' },
            },
          },
        },
        onDone: [
          { guard: ({ context }) => context.cents >= APPROVAL_THRESHOLD_CENTS, target: 'approval' },
          { target: 'ticketing' },
        ],
      },
      approval: {
        on: {
          approve: { target: 'ticketing', actions: assign({ approvedBy: ({ event }) => event.by }) },
          refuse: 'refused',
        },
        after: { approvalDeadline: 'expired' },
      },
      ticketing: { invoke: { src: 'issueTicket', input: toBookingInput, onDone: 'booked' } },
      booked: { type: 'final', tags: 'complete' },
      refused: { type: 'final', tags: 'compensate' },
      expired: { type: 'final', tags: 'compensate' },
    },
  }),
});

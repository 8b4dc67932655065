/**
 * A difference bound matrix, as for timed automata: all timings that a path allows. `zone[a][b]` is the upper bound of
 * time `a` minus time `b`, in milliseconds. Time 0 is now, and time `slot + 1` is the due time of the pending timer in
 * `slot`. Bounds are kept minimal, so one zone contains another if and only if none of its bounds is lower.
 */
export type Zone = readonly (readonly number[])[];

export const NO_TIMERS: Zone = [[0]];

/** Where a timer comes from after a move: its `slot` before the move, or the `delayMs` with which the move set it. */
export type TimerOrigin = { slot: number } | { delayMs: number };

/** Returns the zone after a move that results in the timers `origins`, allowing any delay that fires none of them. */
export function getZoneAfterMove(zone: Zone, origins: readonly TimerOrigin[]): Zone {
  const times = [
    { from: 0, offset: 0 },
    ...origins.map((origin) =>
      'slot' in origin ? { from: origin.slot + 1, offset: 0 } : { from: 0, offset: origin.delayMs },
    ),
  ];
  const next = times.map((a) => times.map((b) => getBound(zone, a.from, b.from) + a.offset - b.offset));
  // The current time can advance up to the earliest due time.
  next[0] = times.map((_, b) => (b === 0 ? 0 : Math.min(...next.slice(1).map((row) => row[b] as number))));
  return next;
}

/** Returns the zone in which timer `slot` fires next, if it can, and the `slots` that must fire at the same time. */
export function getFiringZone(zone: Zone, slot: number): { zone: Zone; slots: number[] } | undefined {
  let firingZone = constrainZone(zone, slot + 1, 0, 0);
  if (!firingZone) return undefined;
  const slots: number[] = [];
  for (let other = 0; other < zone.length - 1; other++) {
    const laterZone: Zone | undefined = constrainZone(firingZone, 0, other + 1, -1);
    if (laterZone) firingZone = laterZone;
    else slots.push(other);
  }
  return { zone: firingZone, slots };
}

export function containsZone(outer: Zone, inner: Zone): boolean {
  return inner.every((row, a) => row.every((limit, b) => limit <= getBound(outer, a, b)));
}

/** Returns a zone that contains both, in which every bound that one loop iteration loosened is removed. */
export function widenZone(before: Zone, after: Zone): Zone {
  // Row 0 is limited to 0, because the current time never exceeds a due time.
  let zone: Zone = before.map((row, a) =>
    row.map((limit, b) => (getBound(after, a, b) <= limit ? limit : a === 0 ? 0 : Infinity)),
  );
  for (let via = 0; via < zone.length; via++) {
    const previous = zone;
    zone = previous.map((row, a) =>
      row.map((limit, b) => Math.min(limit, getBound(previous, a, via) + getBound(previous, via, b))),
    );
  }
  return zone;
}

/** Intersects `zone` with the constraint `time a - time b <= limit`. Returns `undefined` if the result is empty. */
function constrainZone(zone: Zone, a: number, b: number, limit: number): Zone | undefined {
  if (getBound(zone, b, a) + limit < 0) return undefined;
  if (getBound(zone, a, b) <= limit) return zone;
  return zone.map((row, i) => row.map((old, j) => Math.min(old, getBound(zone, i, a) + limit + getBound(zone, b, j))));
}

function getBound(zone: Zone, a: number, b: number): number {
  return zone[a]?.[b] as number;
}

/** The effect of one move on the timers. `fired` holds slots from before the move. */
export interface MoveTiming {
  origins: readonly TimerOrigin[];
  fired: readonly number[] | undefined;
}

/** Returns the earliest time of each move that is consistent with the order in which `path` fires its timers. */
export function computeMoveTimes(path: readonly MoveTiming[]): number[] {
  // Each constraint requires `move` to occur at least `gapMs` after the move `after`, which may be later in the path.
  const constraints: { move: number; after: number; gapMs: number }[] = [];
  let timers: { setBy: number; delayMs: number }[] = [];
  path.forEach(({ origins, fired }, move) => {
    if (move > 0) constraints.push({ move, after: move - 1, gapMs: 0 });
    timers.forEach(({ setBy, delayMs }, slot) => {
      const fires = fired?.includes(slot);
      if (fires) constraints.push({ move, after: setBy, gapMs: delayMs });
      constraints.push({ move: setBy, after: move, gapMs: (fired && !fires ? 1 : 0) - delayMs });
    });
    timers = origins.flatMap((origin) => ('slot' in origin ? (timers[origin.slot] ?? []) : { setBy: move, ...origin }));
  });
  const times = path.map(() => 0);
  for (let pass = 0, hasChanged = true; hasChanged && pass <= path.length; pass++) {
    hasChanged = false;
    for (const { move, after, gapMs } of constraints) {
      const earliest = (times[after] as number) + gapMs;
      if (earliest <= (times[move] as number)) continue;
      times[move] = earliest;
      hasChanged = true;
    }
  }
  return times;
}

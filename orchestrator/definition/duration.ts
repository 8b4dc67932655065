export const DURATION_UNITS = [
  ['d', 86_400_000],
  ['h', 3_600_000],
  ['min', 60_000],
  ['s', 1000],
] as const;

/** Formats `ms` in the largest unit that divides it exactly, such as `30 s` or `90 min`. */
export function formatDuration(ms: number): string {
  const [unit, size] = DURATION_UNITS.find(([, unitMs]) => ms >= unitMs && ms % unitMs === 0) ?? ['ms', 1];
  return `${ms / size} ${unit}`;
}

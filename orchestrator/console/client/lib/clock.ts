import { createStore } from './store.ts';

let skewMs = 0;

/**
 * Updated every second. It follows the server's clock, so that ages are correct even if the browser's clock is wrong.
 */
export const serverTime = createStore(Date.now());
setInterval(() => document.hidden || serverTime.set(Date.now() + skewMs), 1000);

export function updateClockSkew(dateHeader: string | null): void {
  const offsetMs = Date.parse(dateHeader ?? '') - Date.now();
  // The `Date` header has a resolution of one second and arrives with latency, so ignore a small offset.
  skewMs = Math.abs(offsetMs) > 5000 ? offsetMs : 0;
}

/**
 * Calls the synchronous `callback` while `new Date()` and `Date.now()` differ from the real time by `offsetMs`. No
 * other code can run in between. Where the global `Date` is read-only, `callback` sees the real time.
 */
export function withClockOffset<T>(offsetMs: number, callback: () => T): T {
  const RealDate = Date;
  const now = (): number => RealDate.now() + offsetMs;
  const OffsetDate = new Proxy(RealDate, {
    construct: (target, args, newTarget): object =>
      Reflect.construct(target, args.length > 0 ? args : [now()], newTarget === OffsetDate ? target : newTarget),
    get: (target, key) => (key === 'now' ? now : Reflect.get(target, key)),
  });
  Reflect.set(globalThis, 'Date', OffsetDate);
  try {
    return callback();
  } finally {
    Reflect.set(globalThis, 'Date', RealDate);
  }
}

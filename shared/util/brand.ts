/**
 * Makes `instanceof type` true for instances from any copy of this package, as in a monorepo that installs several.
 * `name` identifies the class across copies and releases, so it must never change.
 */
export function brandClass(type: abstract new (...args: never[]) => object, name: string): void {
  const brand = Symbol.for(`sagabox.${name}`);
  Object.defineProperty(type.prototype, brand, { value: true });
  Object.defineProperty(type, Symbol.hasInstance, {
    value(this: unknown, value: unknown): boolean {
      // A subclass inherits this method, and must not match every instance of its base class.
      if (this !== type) return Function.prototype[Symbol.hasInstance].call(this, value);
      return typeof value === 'object' && value !== null && brand in value;
    },
  });
}

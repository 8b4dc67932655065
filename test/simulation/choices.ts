/** Turns one generated integer into a series of choices. The integer 0 gives the first option every time. */
export class Choices {
  #state;

  constructor(seed) {
    this.#state = seed;
  }

  /** An integer from 0 to `count - 1`. */
  pickIndex(count) {
    const index = this.#state % count;
    // An integer hash that maps 0 to 0.
    const mixed = Math.imul(this.#state ^ (this.#state >>> 16), 0x45d9f3b);
    this.#state = Math.imul(mixed ^ (mixed >>> 16), 0x45d9f3b) >>> 2;
    return index;
  }

  /** Returns undefined if `options` is empty. */
  pick(options) {
    return options[this.pickIndex(options.length || 1)];
  }

  /** True once in `count` times. */
  isOneIn(count) {
    return this.pickIndex(count) === count - 1;
  }
}

import type { Step } from './record.ts';

const BRANCHING = 32;

/** A function whose result depends only on its step. A module-level one lets `StepList` reuse earlier results. */
type Selector<T> = (step: Step) => T;

/** Identifies the nodes that one draft has created. They and their steps are mutable until the draft is sealed. */
interface Owner {
  isOpen: boolean;
}

const SEALED: Owner = { isOpen: false };

class TrieNode {
  /** The number of step indexes that one slot covers. It is 1 in a leaf, whose slots hold steps. */
  readonly span: number;
  readonly slots: (TrieNode | Step | undefined)[];
  readonly owner: Owner;
  /** The result of each selector over this subtree. */
  #results: WeakMap<object, unknown> | undefined;

  constructor(span: number, slots: TrieNode['slots'], owner: Owner) {
    this.span = span;
    this.slots = slots;
    this.owner = owner;
  }

  memoize<T>(key: object, compute: (node: TrieNode) => T): T {
    if (this.owner.isOpen) return compute(this);
    this.#results ??= new WeakMap();
    if (!this.#results.has(key)) this.#results.set(key, compute(this));
    return this.#results.get(key) as T;
  }
}

/**
 * A saga's steps, by `index`, which has gaps where steps were retired. It is a persistent trie: a change copies one
 * path, and a query reuses its results for unchanged subtrees. So one reply costs O(log n) in a fan-out of n steps.
 *
 * Results are memoized by the identity of the selector, so one function must not serve as two of these: a predicate, a
 * score, a key, and a value for `sum`.
 */
export class StepList implements Iterable<Step> {
  #root: TrieNode;
  #size: number;
  readonly #owner: Owner;

  private constructor(root: TrieNode, size: number, owner: Owner) {
    this.#root = root;
    this.#size = size;
    this.#owner = owner;
  }

  static readonly EMPTY: StepList = new StepList(new TrieNode(1, [], SEALED), 0, SEALED);

  static from(steps: Iterable<Step>): StepList {
    const list = StepList.EMPTY.createDraft();
    for (const step of steps) list.set(step);
    return list.seal();
  }

  get size(): number {
    return this.#size;
  }

  get(index: number | undefined): Step | undefined {
    if (index === undefined || !Number.isInteger(index) || index < 0) return undefined;
    if (index >= this.#root.span * BRANCHING) return undefined;
    let item: TrieNode | Step | undefined = this.#root;
    while (item instanceof TrieNode) item = item.slots[getSlotIndex(item, index)];
    return item;
  }

  /** Returns the first matching step from `startIndex` on. */
  find(predicate: Selector<unknown>, startIndex = 0): Step | undefined {
    return findFirst(this.#root, predicate, startIndex);
  }

  /** Returns the first step from `startIndex` on for which `getKey` returns `key`. One selector serves every key. */
  findByKey(getKey: Selector<number | undefined>, key: number, startIndex = 0): Step | undefined {
    return findFirstByKey(this.#root, getKey, key, startIndex);
  }

  some(predicate: Selector<unknown>): boolean {
    return this.find(predicate) !== undefined;
  }

  /** Returns the matching steps from `startIndex` on, in index order. */
  filter(predicate: Selector<unknown>, startIndex = 0): Step[] {
    const mayMatch = (node: TrieNode): unknown => findFirstMemoized(node, predicate);
    return collectMatches(this.#root, startIndex, predicate, mayMatch, []);
  }

  /** Returns the steps whose `getScore` is `maxScore` or less, in index order. */
  filterByScore(getScore: Selector<number>, maxScore: number): Step[] {
    const isMatch = (step: Step | undefined): boolean => step !== undefined && getScore(step) <= maxScore;
    return collectMatches(this.#root, 0, isMatch, (node) => isMatch(findMinMemoized(node, getScore)), []);
  }

  /** Returns the first step with the lowest `getScore`, ignoring steps whose score is `Infinity`. */
  findMin(getScore: Selector<number>): Step | undefined {
    return findMin(this.#root, getScore);
  }

  sum(getValue: Selector<number>): number {
    return sumValues(this.#root, getValue);
  }

  map<T>(transform: Selector<T>): T[] {
    return this.toJSON().map((step) => transform(step));
  }

  flatMap<T>(transform: Selector<T | readonly T[]>): T[] {
    return this.toJSON().flatMap((step) => transform(step));
  }

  /** Returns the steps that `previous` lacks or holds in another version. Skips the subtrees that both share. */
  listChanges(previous: StepList): Step[] {
    const changes: Step[] = [];
    const visitNode = (node: TrieNode, oldNode: TrieNode | undefined): void => {
      // The trie has gained a level since `previous`, whose root is now under the first slot.
      const oldSlots = oldNode && oldNode.span < node.span ? [oldNode] : oldNode?.slots;
      node.slots.forEach((item, slotIndex) => {
        const oldItem = oldSlots?.[slotIndex];
        if (item === undefined || item === oldItem) return;
        if (item instanceof TrieNode) visitNode(item, oldItem as TrieNode | undefined);
        else if (item !== previous.get(item.index)) changes.push(item);
      });
    };
    visitNode(this.#root, previous.#root.span <= this.#root.span ? previous.#root : undefined);
    return changes;
  }

  toJSON(): Step[] {
    return this.filter(Boolean);
  }

  [Symbol.iterator](): Iterator<Step> {
    return this.toJSON()[Symbol.iterator]();
  }

  /** Returns a copy that holds `step` at its index. */
  with(step: Step): StepList {
    const list = this.createDraft();
    list.set(step);
    return list.seal();
  }

  /** Returns a copy that accepts `set` and `delete`. The steps that are set may be modified until `seal`. */
  createDraft(): StepList {
    return new StepList(this.#root, this.#size, { isOpen: true });
  }

  seal(): this {
    this.#owner.isOpen = false;
    return this;
  }

  set(step: Step): void {
    if (!this.get(step.index)) this.#size++;
    while (step.index >= this.#root.span * BRANCHING)
      this.#root = new TrieNode(this.#root.span * BRANCHING, [this.#root], this.#owner);
    this.#root = this.#writeSlot(this.#root, step.index, step);
  }

  delete(index: number): void {
    if (!this.get(index)) return;
    this.#size--;
    this.#root = this.#writeSlot(this.#root, index, undefined);
  }

  #writeSlot(original: TrieNode, index: number, step: Step | undefined): TrieNode {
    const owner = this.#owner;
    if (!owner.isOpen) throw new Error('A sealed StepList cannot be modified. Call createDraft first.');
    const node = original.owner === owner ? original : new TrieNode(original.span, original.slots.slice(), owner);
    const slotIndex = getSlotIndex(node, index);
    if (node.span === 1) {
      node.slots[slotIndex] = step;
      return node;
    }
    const oldChild = (node.slots[slotIndex] as TrieNode | undefined) ?? new TrieNode(node.span / BRANCHING, [], owner);
    const child = this.#writeSlot(oldChild, index, step);
    node.slots[slotIndex] = step || child.slots.some(Boolean) ? child : undefined;
    return node;
  }
}

/** Returns a function that returns the same selector for the same `key`, so that `StepList` can reuse its results. */
export function memoizeSelector<T>(createSelector: (key: string) => Selector<T>): (key: string) => Selector<T> {
  const selectorsByKey = new Map<string, Selector<T>>();
  return (key) => selectorsByKey.getOrInsertComputed(key, createSelector);
}

function getSlotIndex({ span }: TrieNode, index: number): number {
  return Math.floor(index / span) % BRANCHING;
}

/** `startOffset` is relative to the first index of `node`. */
function findFirst(node: TrieNode, predicate: Selector<unknown>, startOffset = 0): Step | undefined {
  for (let slotIndex = Math.floor(startOffset / node.span); slotIndex < node.slots.length; slotIndex++) {
    const item = node.slots[slotIndex];
    if (!(item instanceof TrieNode)) {
      if (item && predicate(item)) return item;
      continue;
    }
    const offset = startOffset - slotIndex * node.span;
    const match = offset > 0 ? findFirst(item, predicate, offset) : findFirstMemoized(item, predicate);
    if (match) return match;
  }
  return undefined;
}

function findFirstMemoized(node: TrieNode, predicate: Selector<unknown>): Step | undefined {
  return node.memoize(predicate, (subtree) => findFirst(subtree, predicate));
}

/** `startOffset` is relative to the first index of `node`. A subtree is skipped if its key range excludes `key`. */
function findFirstByKey(
  node: TrieNode,
  getKey: Selector<number | undefined>,
  key: number,
  startOffset: number,
): Step | undefined {
  for (let slotIndex = Math.floor(startOffset / node.span); slotIndex < node.slots.length; slotIndex++) {
    const item = node.slots[slotIndex];
    if (!(item instanceof TrieNode)) {
      if (item && getKey(item) === key) return item;
      continue;
    }
    // The range of an open subtree is not memoized, so computing it would cost more than the search.
    const range = item.owner.isOpen ? undefined : getKeyRange(item, getKey);
    if (range && (key < range.min || key > range.max)) continue;
    const match = findFirstByKey(item, getKey, key, Math.max(0, startOffset - slotIndex * node.span));
    if (match) return match;
  }
  return undefined;
}

function getKeyRange(node: TrieNode, getKey: Selector<number | undefined>): { min: number; max: number } {
  return node.memoize(getKey, ({ slots }) => {
    let [min, max] = [Infinity, -Infinity];
    for (const item of slots) {
      const range = item instanceof TrieNode ? getKeyRange(item, getKey) : undefined;
      const key = item instanceof TrieNode ? undefined : item && getKey(item);
      min = Math.min(min, range?.min ?? key ?? min);
      max = Math.max(max, range?.max ?? key ?? max);
    }
    return { min, max };
  });
}

/** `startOffset` is relative to the first index of `node`. A subtree is skipped unless `mayMatch` accepts it. */
function collectMatches(
  node: TrieNode,
  startOffset: number,
  predicate: Selector<unknown>,
  mayMatch: (subtree: TrieNode) => unknown,
  matches: Step[],
): Step[] {
  for (let slotIndex = Math.floor(startOffset / node.span); slotIndex < node.slots.length; slotIndex++) {
    const item = node.slots[slotIndex];
    if (!(item instanceof TrieNode)) {
      if (item && predicate(item)) matches.push(item);
    } else if (item.owner.isOpen || mayMatch(item)) {
      collectMatches(item, Math.max(0, startOffset - slotIndex * node.span), predicate, mayMatch, matches);
    }
  }
  return matches;
}

function findMinMemoized(node: TrieNode, getScore: Selector<number>): Step | undefined {
  return node.memoize(getScore, (subtree) => findMin(subtree, getScore));
}

function findMin(node: TrieNode, getScore: Selector<number>): Step | undefined {
  let minStep: Step | undefined;
  let minScore = Infinity;
  for (const item of node.slots) {
    const step = item instanceof TrieNode ? findMinMemoized(item, getScore) : item;
    const score = step ? getScore(step) : Infinity;
    if (score >= minScore) continue;
    minStep = step;
    minScore = score;
  }
  return minStep;
}

function sumValues(node: TrieNode, getValue: Selector<number>): number {
  let total = 0;
  for (const item of node.slots) {
    if (item instanceof TrieNode) total += item.memoize(getValue, (subtree) => sumValues(subtree, getValue));
    else if (item) total += getValue(item);
  }
  return total;
}

import { SagaboxError } from '../util/errors.ts';

export const REDACTED = '[redacted]';

/** A substring (n-gram) of this length from a sensitive value is redacted, because errors often quote only a part. */
const NGRAM_LENGTH = 8;
/** A shorter value is ignored: it would match by chance, and the positions of its matches would reveal it. */
const MIN_VALUE_LENGTH = 3;
const WORD_CHARACTER = /[\p{L}\p{N}]/u;
/** A partial match with this many digits, or this many characters before any `@`, is never a coincidence. */
const DISTINCTIVE_DIGIT_COUNT = 4;
const DISTINCTIVE_LENGTH = 16;
/** An identifier, a key or an email address. */
const TOKEN = /^[\p{L}\p{N}_.@+-]+$/u;
const TOKEN_CONTINUES_AFTER = /^[_.@+-]?[\p{L}\p{N}]/u;
const TOKEN_CONTINUES_BEFORE = /[\p{L}\p{N}][_.@+-]?$/u;

/** An index of case-folded sensitive values. */
class ValueIndex {
  /** The values, grouped by length. */
  readonly values = new Map<number, Set<string>>();
  /** Every substring of `NGRAM_LENGTH` characters. */
  readonly ngrams = new Set<string>();
  /** The first n-gram of each value. */
  readonly prefixes = new Set<string>();

  add(value: string): void {
    this.values.getOrInsert(value.length, new Set()).add(value);
    this.prefixes.add(value.slice(0, NGRAM_LENGTH));
    for (let offset = 0; offset + NGRAM_LENGTH <= value.length; offset++)
      this.ngrams.add(value.slice(offset, offset + NGRAM_LENGTH));
  }

  /** Returns the length of the longest complete value that starts at `offset` in `text`, or 0. */
  matchValue(text: string, offset: number): number {
    const hasPrefix = this.prefixes.has(text.slice(offset, offset + NGRAM_LENGTH));
    let longest = 0;
    for (const [length, values] of this.values) {
      if (length <= longest || (length >= NGRAM_LENGTH && !hasPrefix)) continue;
      if (!values.has(text.slice(offset, offset + length))) continue;
      // A short value such as 123 does not match inside a longer word such as 41234.
      const inLongerWord = length < 6 && (isInsideWord(text, offset) || isInsideWord(text, offset + length));
      if (!inLongerWord) longest = length;
    }
    return longest;
  }
}

type TextRange = [start: number, end: number];

/** Redacts sensitive fields by name, and redacts the values of those fields wherever else they occur. */
export class Redactor {
  /** True if the sensitive field names are unknown, so that every payload and text is redacted. */
  readonly redactsEverything: boolean;
  readonly #fieldNames: Set<string>;
  readonly #ownIndex = new ValueIndex();
  readonly #indexes = [this.#ownIndex];
  readonly #addedValues = new Set<string>();

  constructor(names: Iterable<string> | 'everything') {
    this.redactsEverything = names === 'everything';
    this.#fieldNames = new Set(this.redactsEverything ? [] : Array.from(names, foldCase));
  }

  get redactsAnything(): boolean {
    return this.redactsEverything || this.#fieldNames.size > 0;
  }

  /** The number of strings that this redactor holds in memory for its own values. */
  get fragmentCount(): number {
    return this.#ownIndex.ngrams.size + this.#addedValues.size;
  }

  get #hasValues(): boolean {
    return this.#indexes.some(({ values }) => values.size > 0);
  }

  /** Also redacts the names and values of `other`. Its index is shared by reference and is never modified. */
  include(other: Redactor): this {
    for (const name of other.#fieldNames) this.#fieldNames.add(name);
    this.#indexes.push(...other.#indexes);
    return this;
  }

  /** Adds the values of the sensitive fields in `value` to the index, also in JSON-escaped and URL-encoded form. */
  addSensitiveValues(value: unknown, isSensitive = false): this {
    if (this.#fieldNames.size === 0) return this;
    if (typeof value === 'object' && value !== null) {
      for (const [name, field] of Object.entries(value))
        this.addSensitiveValues(field, isSensitive || this.#fieldNames.has(foldCase(name)));
    } else if (isSensitive && (typeof value === 'string' || typeof value === 'number')) {
      const text = String(value).trim();
      if (text.length < MIN_VALUE_LENGTH || this.#addedValues.has(text)) return this;
      this.#addedValues.add(text);
      const urlEncoded = new URLSearchParams({ v: text }).toString().slice(2);
      const encodings = [text, JSON.stringify(text).slice(1, -1), urlEncoded, urlEncoded.replaceAll('+', '%20')];
      for (const encoding of new Set(encodings)) this.#ownIndex.add(foldCase(encoding));
    }
    return this;
  }

  /** Returns a redacted copy of a JSON value. */
  redactValue(value: unknown): unknown {
    if (value === undefined || !this.redactsAnything) return value;
    if (this.redactsEverything) return REDACTED;
    if (typeof value === 'string') return this.redactText(value);
    if (typeof value === 'number') return this.redactText(String(value)) === String(value) ? value : REDACTED;
    if (typeof value !== 'object' || value === null) return value;
    if (Array.isArray(value)) return value.map((item) => this.redactValue(item));
    return Object.fromEntries(
      Object.entries(value).map(([name, field]) =>
        this.#fieldNames.has(foldCase(name)) ? [name, REDACTED] : [this.#redact(name, true), this.redactValue(field)],
      ),
    );
  }

  /** Redacts free text, such as an error message. */
  redactText(text: string): string {
    return this.redactsEverything ? REDACTED : this.#redact(text, false);
  }

  /** Returns a redacted copy of a `SagaboxError`, because validation messages can quote the input. */
  redactError(error: unknown): unknown {
    if (!(error instanceof SagaboxError) || !this.#hasValues) return error;
    const issues = error.issues.map(({ path, message }) => ({
      path: this.redactText(path),
      message: this.redactText(message),
    }));
    return new SagaboxError(error.code, this.redactText(error.message), { issues });
  }

  #redact(text: string, isFieldName: boolean): string {
    if (!this.#hasValues) return text;
    const folded = foldCase(text);
    const ranges: TextRange[] = [];
    for (let offset = 0; offset < folded.length; offset++) {
      for (const index of this.#indexes) {
        const length = index.matchValue(folded, offset);
        if (length > 0) ranges.push([offset, offset + length]);
      }
    }
    for (const range of this.#findPartialMatches(folded)) {
      if (!this.#isCoincidence(folded, range, isFieldName)) ranges.push(range);
    }
    let result = '';
    let redactedEnd = -1;
    for (const [start, end] of ranges.sort(([a], [b]) => a - b)) {
      if (start > redactedEnd) result += text.slice(Math.max(redactedEnd, 0), start) + REDACTED;
      redactedEnd = Math.max(redactedEnd, end);
    }
    return result + text.slice(Math.max(redactedEnd, 0));
  }

  /** Returns the maximal ranges of `text` that are covered by overlapping n-grams of sensitive values. */
  #findPartialMatches(text: string): TextRange[] {
    const ranges: TextRange[] = [];
    for (let offset = 0; offset + NGRAM_LENGTH <= text.length; offset++) {
      const ngram = text.slice(offset, offset + NGRAM_LENGTH);
      if (!this.#indexes.some(({ ngrams }) => ngrams.has(ngram))) continue;
      const lastRange = ranges.at(-1);
      if (lastRange && offset < lastRange[1]) lastRange[1] = offset + NGRAM_LENGTH;
      else ranges.push([offset, offset + NGRAM_LENGTH]);
    }
    return ranges;
  }

  /**
   * Whether a partial match is a word that a different token shares with a sensitive value, as `customerId`,
   * `customer-7` and `ann@example.com` do with `customer@example.com`. A truncated copy ends where its token ends.
   */
  #isCoincidence(text: string, [start, end]: TextRange, isFieldName: boolean): boolean {
    const match = text.slice(start, end);
    const [beforeDomain = ''] = match.split('@');
    const digitCount = match.replace(/\D/g, '').length;
    if (!TOKEN.test(match) || digitCount >= DISTINCTIVE_DIGIT_COUNT || beforeDomain.length >= DISTINCTIVE_LENGTH) {
      return false;
    }
    if (isFieldName || TOKEN_CONTINUES_AFTER.test(text.slice(end, end + 2))) return true;
    const startsValue = this.#indexes.some(({ prefixes }) => prefixes.has(match.slice(0, NGRAM_LENGTH)));
    return !startsValue && TOKEN_CONTINUES_BEFORE.test(text.slice(Math.max(start - 2, 0), start));
  }
}

/** Whether the characters before and at `offset` are both digits or both letters. */
function isInsideWord(text: string, offset: number): boolean {
  const [before = '', after = ''] = [text[offset - 1], text[offset]];
  return WORD_CHARACTER.test(before) && WORD_CHARACTER.test(after) && /\d/.test(before) === /\d/.test(after);
}

/** Converts to lower case without changing the length, so that offsets in the result are valid in `text`. */
function foldCase(text: string): string {
  return text.replaceAll('İ', 'i').toLowerCase().replaceAll('ς', 'σ');
}

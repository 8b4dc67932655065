/** The limit for one input, output, signal or rejection. An undo's payload contains both an input and an output. */
export const MAX_VALUE_BYTES: number = 400 * 1024;
/** The limit for a message's payload. With its headers, it stays under Kafka's default record limit of 1 MB. */
export const MAX_PAYLOAD_BYTES: number = 900 * 1024;
/** The maximum nesting depth of a value. */
export const MAX_DEPTH = 64;
export const MAX_ID_CHARS = 200;
/** The longest delay that `setTimeout` honours. */
export const MAX_TIMEOUT_MS: number = 2 ** 31 - 1;

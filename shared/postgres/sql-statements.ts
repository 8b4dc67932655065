// Finds the statements in a handler's SQL that control the transaction or change the session.

export interface ParsedStatement {
  text: string;
  /** The statement in lower case with single spaces, without comments, and with `?` for each quoted token. */
  normalizedText: string;
}

/** Matches every text in which a statement begins with one of these keywords, and some others. */
const CONTROL_KEYWORD = /(?:^|[;/\n\r])[ \t\f\v]*(?:begin|start|commit|end|abort|rollback|prepare|set|reset)\b/i;
const TOKEN =
  /\s+|--[^\n\r]*|\/\*|[eE]?'|"|\$(?:[a-zA-Z_\x80-\uffff][\w\x80-\uffff]*)?\$|[\w\x80-\uffff][\w$\x80-\uffff]*|./sy;

/** A fast check that avoids `splitStatements` for most queries. */
export function mayContainControl(sql: string): boolean {
  return CONTROL_KEYWORD.test(sql);
}

/** Splits `sql` as Postgres does. `backslashEscapes` is true where `standard_conforming_strings` is off. */
export function splitStatements(sql: string, backslashEscapes = false): ParsedStatement[] {
  const statements: ParsedStatement[] = [];
  let words: string[] = [];
  let start = 0;
  // Semicolons within parentheses, or within the BEGIN ATOMIC body of a function, do not end the statement.
  let parenthesisDepth = 0;
  let bodyDepth = 0;
  const endStatement = (end: number): void => {
    if (words.length > 0) statements.push({ text: sql.slice(start, end), normalizedText: words.join(' ') });
    words = [];
    start = end + 1;
  };
  for (let index = 0; index < sql.length;) {
    TOKEN.lastIndex = index;
    const token = (TOKEN.exec(sql) as RegExpExecArray)[0];
    index += token.length;
    if (/^(\s|--)/.test(token)) continue;
    if (token === '/*') {
      index = skipComment(sql, index);
    } else if (token === '"' || token.endsWith("'")) {
      index = skipQuoted(sql, index, token.slice(-1), token.length > 1 || (backslashEscapes && token === "'"));
      words.push('?');
    } else if (token.length > 1 && token.startsWith('$')) {
      const end = sql.indexOf(token, index);
      index = end < 0 ? sql.length : end + token.length;
      words.push('?');
    } else if (token === ';' && parenthesisDepth <= 0 && bodyDepth === 0) {
      endStatement(index - 1);
    } else {
      const word = token.toLowerCase();
      if (word === '(') parenthesisDepth++;
      else if (word === ')') parenthesisDepth--;
      else if (word === 'atomic' && words[0] === 'create' && words.at(-1) === 'begin') bodyDepth++;
      else if (bodyDepth > 0 && word === 'case') bodyDepth++;
      else if (bodyDepth > 0 && word === 'end') bodyDepth--;
      words.push(word);
    }
  }
  endStatement(sql.length);
  return statements;
}

function skipComment(sql: string, start: number): number {
  let index = start;
  for (let depth = 1; depth > 0 && index < sql.length;) {
    const change = sql.startsWith('/*', index) ? 1 : sql.startsWith('*/', index) ? -1 : 0;
    depth += change;
    index += change === 0 ? 1 : 2;
  }
  return index;
}

function skipQuoted(sql: string, start: number, quote: string, backslashEscapes: boolean): number {
  for (let index = start; index < sql.length; index++) {
    if (sql[index] === quote && sql[index + 1] !== quote) return index + 1;
    if (sql[index] === quote || (backslashEscapes && sql[index] === '\\')) index++;
  }
  return sql.length;
}

export type TransactionControl = 'begin' | 'commit' | 'rollback' | 'two-phase';

/** How a statement starts or ends a transaction, if it does. */
export function getTransactionControl({ normalizedText: words }: ParsedStatement): TransactionControl | undefined {
  if (/^(prepare transaction \?|(commit|rollback) prepared\b)/.test(words)) return 'two-phase';
  if (/^(begin|start transaction)\b/.test(words)) return 'begin';
  if (/^(commit|end)\b/.test(words)) return 'commit';
  return /^(abort|rollback(?! (\w+ )?to\b))\b/.test(words) ? 'rollback' : undefined;
}

/** Whether `sql` may change a setting or the role, for any duration. It cannot detect changes inside functions. */
export function mayChangeSettings(sql: string, statements: readonly ParsedStatement[]): boolean {
  return /\bset_config\b/i.test(sql) || statements.some(({ normalizedText: words }) => /^(set|reset) /.test(words));
}

/** Whether `sql` may change a setting beyond the end of the transaction. It cannot detect changes inside functions. */
export function mayChangeSession(sql: string, statements: readonly ParsedStatement[]): boolean {
  return (
    /\bset_config\s*\((?![^(),]*,[^(),]*,\s*true\s*\))|^\s*do\b/i.test(sql) ||
    statements.some(({ normalizedText: words }) => /^(reset|set(?! (local|transaction|constraints) )) /.test(words))
  );
}

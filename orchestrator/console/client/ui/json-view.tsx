import type { ComponentChild, VNode } from 'preact';
import { useMemo, useState } from 'preact/hooks';
import { formatNumber } from '../lib/format.ts';
import { CopyButton } from './components.tsx';

/** Only this prefix is highlighted and initially shown, which limits any payload to a few hundred DOM nodes. */
const PREVIEW_CHARS = 4000;
const JSON_TOKEN = /("(?:[^"\\]|\\.)*"?)(:)?|\b(?:true|false|null)\b|-?\d[\d.e+-]*/g;

function highlightJson(text: string): ComponentChild[] {
  const parts: ComponentChild[] = [];
  let offset = 0;
  for (const { 0: token, 1: string, 2: colon, index } of text.matchAll(JSON_TOKEN)) {
    const kind = colon ? 'key' : string ? 'string' : 'literal';
    parts.push(text.slice(offset, index), <span class={`json-${kind}`}>{token}</span>);
    offset = index + token.length;
  }
  return [...parts, text.slice(offset)];
}

export function JsonView({ label, value }: { label: string; value: unknown }): VNode | null {
  const text = useMemo(() => JSON.stringify(value, null, 2) as string | undefined, [value]);
  return text === undefined ? null : <TextView label={label} text={text} isJson />;
}

export function TextView({ label, text, isJson }: { label: string; text: string; isJson?: boolean }): VNode {
  const [isExpanded, setIsExpanded] = useState(false);
  const preview = useMemo(() => (isJson ? highlightJson : String)(text.slice(0, PREVIEW_CHARS)), [text, isJson]);
  const isTruncated = text.length > PREVIEW_CHARS;
  return (
    <figure class="payload">
      <figcaption>
        <span>{label}</span>
        {isTruncated && (
          <button type="button" class="link" onClick={() => setIsExpanded(!isExpanded)}>
            {isExpanded ? 'Show less' : `Show all ${formatNumber(text.length)} characters`}
          </button>
        )}
        <CopyButton text={text} label={label.toLowerCase()} />
      </figcaption>
      <pre>{isExpanded ? text : [preview, isTruncated && '…']}</pre>
    </figure>
  );
}

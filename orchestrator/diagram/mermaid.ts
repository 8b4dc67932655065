import type { Saga } from '../definition/saga.ts';
import { type Box, buildDiagram } from './model.ts';

const STYLES = {
  complete: 'fill:#e7f6ec,stroke:#2f9e5b,color:#16212e',
  compensate: 'fill:#fdf1e3,stroke:#c9791d,color:#16212e',
  irreversible: 'stroke:#c2372e,stroke-width:2px',
} as const;

/** Renders a saga as a Mermaid state diagram, which GitHub and most wikis display. */
export function toMermaid(saga: Saga): string {
  const { root, arrows } = buildDiagram(saga);
  const classes: string[] = [];
  const renderBox = (box: Box): string[] => {
    const initialArrow = arrows.find(({ from }) => from === box);
    if (box.kind === 'start') return [`[*] --> ${initialArrow?.to.id}`];
    const style = box.lines.some(({ kind }) => kind === 'irreversible') ? 'irreversible' : box.kind;
    if (style in STYLES) classes.push(`class ${box.id} ${style}`);
    const lines = box.lines.map(({ text }) => escapeLabel(text));
    if (box.children.length > 0) {
      return [
        `state "${[escapeLabel(box.title), ...lines].join(' · ')}" as ${box.id} {`,
        ...indentLines(renderChildren(box)),
        '}',
      ];
    }
    return [
      `state "${escapeLabel(box.title)}" as ${box.id}`,
      ...(lines.length > 0 ? [`${box.id} : ${lines.join('<br>')}`] : []),
    ];
  };
  const renderChildren = ({ kind, children }: Box): string[] => [
    ...children
      .filter((child) => child.kind !== 'start')
      .flatMap((child, index) => (kind === 'parallel' && index > 0 ? ['--', ...renderBox(child)] : renderBox(child))),
    ...children.filter((child) => child.kind === 'start').flatMap(renderBox),
  ];
  // Mermaid moves a state into the block that last names it, so transitions are written outside all blocks.
  const transitions = arrows
    .filter(({ kind }) => kind !== 'start')
    .map(({ from, to, label }) => `${from.id} --> ${to.id}${label && ` : ${escapeLabel(label)}`}`);
  const styles = Object.entries(STYLES).map(([name, style]) => `classDef ${name} ${style}`);
  return ['stateDiagram-v2', ...indentLines([...renderChildren(root), ...transitions, ...styles, ...classes]), ''].join(
    '\n',
  );
}

function indentLines(lines: string[]): string[] {
  return lines.map((line) => `  ${line}`);
}

/** Mermaid interprets Markdown, HTML and keywords inside labels, so special characters become numeric entities. */
function escapeLabel(text: string): string {
  const toEntity = (char: string): string => `#${char.codePointAt(0)};`;
  return text.replace(/[^\p{L}\p{N} .,_-]|(?<![\p{L}\p{N}])[_-]|_(?![\p{L}\p{N}])|(?<=direction) /giu, toEntity);
}

import type { ElkPoint } from 'elkjs';
import type { Saga } from '../definition/saga.ts';
import {
  computeLayout,
  HEADER_PX,
  hasIcon,
  ICON_PX,
  type Layout,
  LINE_PX,
  PADDING_PX,
  TEXT_PX,
  TITLE_PX,
  truncateText,
} from './layout.ts';
import { type Arrow, type Box, buildDiagram, type Line } from './model.ts';

/** The states to highlight for one saga, as paths such as `booking.hotel.holding`. */
export interface Marks {
  /** Ancestors of these states are marked too, as for `visited`. */
  current?: readonly string[] | undefined;
  visited?: readonly string[] | undefined;
  undone?: readonly string[] | undefined;
  failed?: readonly string[] | undefined;
  /** State changes. Each marks the arrows from `from` or one of its ancestors to `to` or one of its ancestors. */
  edges?: readonly { from: string; to: string }[] | undefined;
}

const [TEXT, MUTED_TEXT, BORDER, EDGE, BACKGROUND] = ['#16212e', '#5b6878', '#c3ccd8', '#8794a5', '#ffffff'];
const [BLUE, GREEN, AMBER, RED, VIOLET] = ['#2563eb', '#1f7a46', '#a85f0a', '#c2372e', '#6d4bc3'];
/** Fill and stroke colours by CSS class. A later class takes precedence. */
const COLOURS_BY_CLASS: Record<string, [string, string]> = {
  'sb-compound': ['#f6f8fb', BORDER],
  'sb-parallel': ['#eef2f7', BORDER],
  'sb-complete': ['#e7f6ec', '#7cc497'],
  'sb-compensate': ['#fdf1e3', '#e3b377'],
  'sb-pivot': [BACKGROUND, '#df8f89'],
  'is-visited': ['', GREEN],
  'is-undone': ['#fdf1e3', AMBER],
  'is-failed': ['#fdecea', RED],
  'is-current': ['', BLUE],
};
const LINE_COLOURS = {
  command: TEXT,
  compensable: GREEN,
  irreversible: RED,
  none: MUTED_TEXT,
  deadline: VIOLET,
  note: MUTED_TEXT,
};
const ARROW_COLOURS = { start: EDGE, done: EDGE, always: EDGE, error: RED, deadline: VIOLET, signal: BLUE };
/** SVG paths on a 10 by 10 grid: an undo arrow, a padlock and a clock. */
const ICONS: Partial<Record<Line['kind'], string>> = {
  compensable: 'M3.2 1 1 3.2l2.2 2.2M1 3.2h5.1a2.9 2.9 0 0 1 0 5.8H3.5',
  irreversible: 'M1.5 4.5h7v5h-7zM3 4.5V2.8a2 2 0 0 1 4 0v1.7',
  deadline: 'M5 .8a4.2 4.2 0 1 0 0 8.4A4.2 4.2 0 0 0 5 .8M5 2.8V5l1.6 1.1',
};

const layouts = new WeakMap<Saga, Promise<Layout>>();

/**
 * Renders a saga as SVG. It uses only presentation attributes, so it passes a strict Content-Security-Policy, and a
 * stylesheet can restyle it through its `sb-…` and `is-…` classes.
 */
export async function toSvg(saga: Saga, marks: Marks = {}): Promise<string> {
  const layout = layouts.getOrInsertComputed(saga, () => computeLayout(buildDiagram(saga)));
  const { width, height, boxes, arrows } = await layout;
  const root = {
    xmlns: 'http://www.w3.org/2000/svg',
    class: 'sb-diagram',
    role: 'img',
    'aria-label': `Saga ${saga.name}, version ${saga.version}`,
    viewBox: `0 0 ${width} ${height}`,
    width,
    height,
    'font-family': 'system-ui, -apple-system, Segoe UI, Helvetica, Arial, sans-serif',
    'font-size': TEXT_PX,
    'stroke-linecap': 'round',
    'stroke-linejoin': 'round',
  };
  return renderElement(
    'svg',
    root,
    renderElement('rect', { class: 'sb-paper', width, height, rx: 8, fill: BACKGROUND }),
    ...boxes.map((placed) => drawBox(placed, marks)),
    ...arrows.map((placed) => drawArrow(placed, marks)),
  );
}

function isPathWithin(path: string, ancestorPath: string): boolean {
  return ancestorPath === '' || path === ancestorPath || path.startsWith(`${ancestorPath}.`);
}

function getBoxClasses(box: Box, region: boolean, marks: Marks): string[] {
  const classes = ['sb-node', `sb-${box.kind}`];
  if (region) classes.push('sb-region');
  if (box.lines.some(({ kind }) => kind === 'irreversible')) classes.push('sb-pivot');
  if (box.kind === 'any') return classes;
  for (const mark of ['visited', 'undone', 'failed', 'current'] as const) {
    const includesAncestors = mark === 'visited' || mark === 'current';
    if (marks[mark]?.some((path) => (includesAncestors ? isPathWithin(path, box.path) : path === box.path)))
      classes.push(`is-${mark}`);
  }
  return classes;
}

function drawBox({ box, region, x, y, width, height }: Layout['boxes'][number], marks: Marks): string {
  if (box.kind === 'start')
    return renderElement('circle', { class: 'sb-start', cx: x + 5, cy: y + 5, r: 5, fill: MUTED_TEXT });
  const classes = getBoxClasses(box, region, marks);
  let [fill, stroke] = [BACKGROUND, BORDER];
  for (const name of classes)
    [fill, stroke] = [COLOURS_BY_CLASS[name]?.[0] || fill, COLOURS_BY_CLASS[name]?.[1] ?? stroke];
  const isLeaf = box.children.length === 0;
  const isRounded = ['final', 'complete', 'compensate', 'history', 'any'].includes(box.kind);
  const shape = {
    class: 'sb-box',
    width,
    height,
    rx: isRounded ? 15 : 8,
    fill,
    stroke,
    'stroke-width': isLeaf && classes.includes('is-current') ? 2.5 : 1.2,
    'stroke-dasharray': region || box.kind === 'any' ? '4 4' : undefined,
  };
  const isCentred = isLeaf && (isRounded || box.lines.length === 0);
  const position = isCentred ? { x: width / 2, 'text-anchor': 'middle' } : { x: PADDING_PX };
  const titleStyle = { fill: isLeaf ? TEXT : MUTED_TEXT, 'font-size': TITLE_PX, 'font-weight': 600 };
  const title = { class: 'sb-title', ...position, y: 19.5, ...titleStyle };
  const lines = box.lines.map((line, index) => {
    const [baseline, colour] = [HEADER_PX + 5.5 + index * LINE_PX, LINE_COLOURS[line.kind]];
    const icon = { class: 'sb-icon', d: ICONS[line.kind], fill: 'none', stroke: colour, 'stroke-width': 1.2 };
    return renderElement(
      'g',
      { class: `sb-line sb-line-${line.kind}`, fill: colour },
      hasIcon(line) ? renderElement('path', { ...icon, transform: `translate(${PADDING_PX} ${baseline - 9})` }) : '',
      renderText({ ...(hasIcon(line) ? { x: PADDING_PX + ICON_PX } : position), y: baseline }, line.text),
    );
  });
  const group = {
    class: classes.join(' '),
    'data-state': box.kind === 'any' ? undefined : box.path,
    transform: `translate(${round(x)} ${round(y)})`,
  };
  return renderElement('g', group, renderElement('rect', shape), renderText(title, box.title), ...lines);
}

function isTaken({ from, to, kind }: Arrow, marks: Marks): boolean {
  if (kind === 'start')
    return [...(marks.visited ?? []), ...(marks.current ?? [])].some((path) => isPathWithin(path, to.path));
  // An arrow to the same state or an ancestor must match exactly, or every change inside that state would mark it.
  const targetsAncestor = isPathWithin(from.path, to.path);
  return (marks.edges ?? []).some((move) =>
    targetsAncestor
      ? move.from === from.path && move.to === to.path
      : isPathWithin(move.from, from.path) && isPathWithin(move.to, to.path) && !isPathWithin(move.from, to.path),
  );
}

function drawArrow({ arrow, points, label }: Layout['arrows'][number], marks: Marks): string {
  const taken = isTaken(arrow, marks);
  const kindColour = ARROW_COLOURS[arrow.kind];
  const colour = taken && kindColour === EDGE ? GREEN : kindColour;
  const [before, tip] = points.slice(-2) as [ElkPoint, ElkPoint];
  const degrees = (Math.atan2(tip.y - before.y, tip.x - before.x) * 180) / Math.PI;
  const parts = [
    renderElement('path', {
      class: 'sb-wire',
      d: buildRoundedPath([...points.slice(0, -1), moveTowards(tip, before, 5)]),
      fill: 'none',
      stroke: colour,
      'stroke-width': taken ? 2.2 : 1.2,
      'stroke-dasharray': !taken && (arrow.kind === 'error' || arrow.kind === 'deadline') ? '4 4' : undefined,
    }),
    // An SVG marker would need an id, and could not inherit its colour from the arrow's class.
    renderElement('path', {
      class: 'sb-head',
      d: 'M-.5 0-8 4v-8z',
      fill: colour,
      transform: `translate(${round(tip.x)} ${round(tip.y)}) rotate(${round(degrees)})`,
    }),
  ];
  if (label) {
    const { x, y, width, height } = label;
    const frame = { x, y, width, height, rx: height / 2 };
    const position = { x: x + width / 2, y: y + 12.3, 'text-anchor': 'middle' };
    parts.push(
      renderElement('rect', { class: 'sb-label-box', ...frame, fill: BACKGROUND, stroke: BORDER, 'stroke-width': 0.6 }),
      renderText({ class: 'sb-label', ...position, fill: kindColour === EDGE ? MUTED_TEXT : kindColour }, arrow.label),
    );
  }
  const name = `sb-edge sb-edge-${arrow.kind}${taken ? ' is-taken' : ''}`;
  return renderElement('g', { class: name, 'data-from': arrow.from.path, 'data-to': arrow.to.path }, ...parts);
}

function buildRoundedPath(points: readonly ElkPoint[]): string {
  const format = ({ x, y }: ElkPoint): string => `${round(x)} ${round(y)}`;
  const segments = points.map((point, index) => {
    const [before, after] = [points[index - 1], points[index + 1]];
    if (!before || !after) return `${before ? 'L' : 'M'}${format(point)}`;
    return `L${format(moveTowards(point, before, 7))}Q${format(point)} ${format(moveTowards(point, after, 7))}`;
  });
  return segments.join('');
}

/** Returns the point at distance `px` from `from` towards `to`, at most half-way. */
function moveTowards(from: ElkPoint, to: ElkPoint, px: number): ElkPoint {
  const fraction = Math.min(0.5, px / Math.hypot(to.x - from.x, to.y - from.y));
  return { x: from.x + (to.x - from.x) * fraction, y: from.y + (to.y - from.y) * fraction };
}

type Attributes = Record<string, string | number | undefined>;

function renderText(attributes: Attributes, fullText: string): string {
  const visibleText = truncateText(fullText);
  const tooltip = visibleText === fullText ? '' : renderElement('title', {}, escapeXml(fullText));
  return renderElement('text', attributes, escapeXml(visibleText), tooltip);
}

function renderElement(name: string, attributes: Attributes, ...children: string[]): string {
  const attributeStrings = Object.entries(attributes).map(([key, value]) =>
    value === undefined ? '' : ` ${key}="${typeof value === 'number' ? round(value) : escapeXml(value)}"`,
  );
  return `<${name}${attributeStrings.join('')}${children.length > 0 ? `>${children.join('')}</${name}>` : '/>'}`;
}

/** Control characters and lone surrogates are replaced, because XML cannot represent them. */
function escapeXml(value: string): string {
  return value
    .replace(/[\p{Cc}\p{Surrogate}\ufffe\uffff]/gu, '\ufffd')
    .replace(/[&<>"']/g, (char) => `&#${char.charCodeAt(0)};`);
}

function round(value: number): number {
  return Math.round(value * 10) / 10;
}

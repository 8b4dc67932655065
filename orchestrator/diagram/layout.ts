import type { ELK, ElkExtendedEdge, ElkNode, ElkPoint } from 'elkjs';
import type { Arrow, Box, Diagram, Line } from './model.ts';

export interface Rectangle {
  x: number;
  y: number;
  width: number;
  height: number;
}

/** The positions of a diagram's elements, in pixels from its top left corner. Parents precede their children. */
export interface Layout {
  width: number;
  height: number;
  boxes: (Rectangle & { box: Box; region: boolean })[];
  arrows: { arrow: Arrow; points: ElkPoint[]; label: Rectangle | undefined }[];
}

export const TITLE_PX = 13;
export const TEXT_PX = 11;
export const LINE_PX = 15;
export const HEADER_PX = 30;
export const PADDING_PX = 11;
export const ICON_PX = 14;
const MAX_CHARS = 34;

const SPACING = {
  'elk.spacing.nodeNode': '14',
  'elk.spacing.edgeNode': '12',
  'elk.spacing.edgeEdge': '10',
  'elk.spacing.edgeLabel': '3',
  'elk.spacing.nodeSelfLoop': '16',
  'elk.layered.spacing.nodeNodeBetweenLayers': '22',
  'elk.layered.spacing.edgeNodeBetweenLayers': '14',
  'elk.layered.spacing.edgeEdgeBetweenLayers': '8',
  'elk.layered.cycleBreaking.strategy': 'DEPTH_FIRST',
  'elk.layered.nodePlacement.strategy': 'NETWORK_SIMPLEX',
};

let elkInstance: Promise<ELK> | undefined;

export async function computeLayout({ root, arrows }: Diagram): Promise<Layout> {
  // elkjs is 1.5 MB of code, so it is loaded on first use.
  elkInstance ??= import('elkjs/lib/elk.bundled.js').then((elk) => new (elk.default as unknown as new () => ELK)());
  const graph: ElkNode = await (await elkInstance).layout({
    id: root.id,
    layoutOptions: {
      ...SPACING,
      'elk.algorithm': 'layered',
      'elk.direction': 'DOWN',
      'elk.hierarchyHandling': 'INCLUDE_CHILDREN',
      'elk.json.shapeCoords': 'ROOT',
      'elk.json.edgeCoords': 'ROOT',
      'elk.padding': '[top=10,left=10,bottom=10,right=10]',
    },
    children: root.children.map(toNode),
    edges: arrows.map(toEdge),
  });
  const collectBoxes = (parent: Box, { children = [] }: ElkNode): Layout['boxes'] =>
    parent.children.flatMap((box, index) => {
      const node = children[index] as ElkNode & Rectangle;
      const { x, y, width, height } = node;
      return [{ box, region: parent.kind === 'parallel', x, y, width, height }, ...collectBoxes(box, node)];
    });
  return {
    width: Math.ceil(graph.width ?? 0),
    height: Math.ceil(graph.height ?? 0),
    boxes: collectBoxes(root, graph),
    arrows: arrows.map((arrow, index) => {
      const { sections = [], labels } = graph.edges?.[index] ?? {};
      const points = sections.flatMap(({ startPoint, bendPoints = [], endPoint }) => [
        startPoint,
        ...bendPoints,
        endPoint,
      ]);
      return { arrow, points, label: labels?.[0] as Rectangle | undefined };
    }),
  };
}

function toNode(box: Box): ElkNode {
  if (box.kind === 'start') return { id: box.id, width: 10, height: 10 };
  const widths = box.lines.map((line) => estimateTextWidth(line.text, TEXT_PX) + (hasIcon(line) ? ICON_PX : 0));
  const width = Math.max(estimateTextWidth(box.title, TITLE_PX) * 1.1, ...widths, 44) + 2 * PADDING_PX;
  const height = HEADER_PX + box.lines.length * LINE_PX + (box.lines.length > 0 ? 2 : 0);
  if (box.children.length === 0) return { id: box.id, width, height };
  return {
    id: box.id,
    children: box.children.map(toNode),
    layoutOptions: {
      ...SPACING,
      'elk.padding': `[top=${height},left=8,bottom=8,right=8]`,
      'elk.nodeSize.constraints': 'MINIMUM_SIZE',
      // ELK lays out from left to right and then transposes the result, but it does not transpose this size.
      'elk.nodeSize.minimum': `(${height},${width})`,
    },
  };
}

function toEdge({ from, to, kind, label }: Arrow, index: number): ElkExtendedEdge {
  const width = estimateTextWidth(label, TEXT_PX) + 12;
  return {
    id: `e${index}`,
    sources: [from.id],
    targets: [to.id],
    labels: label ? [{ text: label, width, height: 17, layoutOptions: { 'elk.edgeLabels.inline': 'true' } }] : [],
    // The edges of the success path are kept straight.
    layoutOptions: { 'elk.layered.priority.straightness': kind === 'done' || kind === 'start' ? '10' : '1' },
  };
}

export function hasIcon({ kind }: Line): boolean {
  return kind === 'compensable' || kind === 'irreversible' || kind === 'deadline';
}

export function truncateText(text: string): string {
  const chars = [...text];
  return chars.length > MAX_CHARS ? `${chars.slice(0, MAX_CHARS - 1).join('')}…` : text;
}

/** No font metrics are available, so this overestimates the width in common sans-serif fonts. */
function estimateTextWidth(text: string, fontPx: number): number {
  let ems = 0;
  for (const char of truncateText(text)) {
    if (/[ijlftrI.,:;'[\]() -]/.test(char)) ems += 0.38;
    else ems += /[mwMW\u2000-\u{10ffff}]/u.test(char) ? 1 : /[A-Z]/.test(char) ? 0.74 : 0.63;
  }
  return Math.ceil(ems * fontPx);
}

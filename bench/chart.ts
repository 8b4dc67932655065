import { formatInteger } from './table.ts';

export interface Bar {
  label: string;
  value: number;
  isHighlighted: boolean;
}

const WIDTH = 720;
const LABEL_WIDTH = 270;
const ROW_HEIGHT = 30;
const TITLE_HEIGHT = 48;

/** Renders a horizontal bar chart as SVG. It has an opaque background, so it is legible on light and dark pages. */
export function renderBarChart(title: string, bars: readonly Bar[]): string {
  const scale = (WIDTH - LABEL_WIDTH - 70) / Math.max(...bars.map(({ value }) => value));
  const height = TITLE_HEIGHT + bars.length * ROW_HEIGHT + 10;
  const rows = bars.map(({ label, value, isHighlighted }, i) => {
    const [y, width] = [TITLE_HEIGHT + i * ROW_HEIGHT, Math.round(value * scale)];
    return `<text x="${LABEL_WIDTH - 10}" y="${y + 15}" text-anchor="end">${label}</text>
<rect x="${LABEL_WIDTH}" y="${y}" width="${width}" height="20" rx="3" fill="${isHighlighted ? '#2563eb' : '#9ca3af'}"/>
<text x="${LABEL_WIDTH + width + 8}" y="${y + 15}">${formatInteger(value)}</text>`;
  });
  return `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 ${WIDTH} ${height}" width="${WIDTH}" role="img" font-family="sans-serif" font-size="13" fill="#111827">
<title>${title}</title>
<rect width="${WIDTH}" height="${height}" rx="8" fill="#fff"/>
<text x="16" y="28" font-size="15" font-weight="bold">${title}</text>
${rows.join('\n')}
</svg>
`;
}

import type { VNode } from 'preact';

const CIRCLE = 'M8 1.75a6.25 6.25 0 1 0 0 12.5 6.25 6.25 0 0 0 0-12.5';

/** SVG stroke paths in a 16 × 16 view box. */
const PATHS = {
  alert: 'M8 2 1.5 13.5h13zM8 6.5v3M8 11.5v.01',
  arrow: 'M2.5 8h11M9.5 4l4 4-4 4',
  bolt: 'M9 1.5 3 9h4.5L7 14.5 13 7H8.5z',
  check: 'm3 8.5 3.2 3.2L13 4.8',
  chevron: 'm6 3.5 4.5 4.5L6 12.5',
  clock: `${CIRCLE}M8 4.5V8l2.3 1.5`,
  copy: 'M5.5 5.5h8v8h-8zM10.5 3.2v-.7h-8v8h.7',
  cross: 'm4 4 8 8M12 4l-8 8',
  dot: 'M8 6.5a1.5 1.5 0 1 0 0 3 1.5 1.5 0 0 0 0-3',
  edit: 'm2.5 13.5.7-3.2L11 2.5 13.5 5l-7.8 7.8zM9.5 4 12 6.5',
  expand: 'M9.5 2.5h4v4M13.5 2.5 9.5 6.5M6.5 13.5h-4v-4M2.5 13.5l4-4',
  flag: 'M3.5 14V2.5h9l-2 3 2 3h-9',
  inbox: 'M2 9l2-6h8l2 6v4H2zM2 9h3.5l.8 1.5h3.4l.8-1.5H14',
  exit: 'M6.5 2.5h-4v11h4M6.5 8H14M11 5l3 3-3 3',
  lock: 'M3.5 7h9v6.5h-9zM5.5 7V5a2.5 2.5 0 0 1 5 0v2',
  pause: 'M5.5 3.5v9M10.5 3.5v9',
  person: 'M8 2.5a2.6 2.6 0 1 0 0 5.2 2.6 2.6 0 0 0 0-5.2M3 13.5c.5-2.4 2.4-3.5 5-3.5s4.5 1.1 5 3.5',
  play: 'M5 3v10l8-5z',
  retry: 'M13.5 8a5.5 5.5 0 1 1-1.9-4.15M12.3 1.3v3h-3',
  search: 'M7 2.5a4.5 4.5 0 1 0 0 9 4.5 4.5 0 0 0 0-9M10.3 10.3l3.4 3.4',
  stop: `${CIRCLE}M3.6 3.6l8.8 8.8`,
  theme: `${CIRCLE}M8 1.75v12.5M8 5.5l3-2.5M8 9l5.3-4.3M8 12.5l6-5`,
  trash: 'M2.5 4.5h11M6 4.5v-2h4v2M4 4.5l.6 9h6.8l.6-9',
  undo: 'M5.5 2.5l-3 3 3 3M2.5 5.5h7a4 4 0 0 1 0 8H6',
};

export type IconName = keyof typeof PATHS;

export function Icon({ name }: { name: IconName }): VNode {
  return (
    <svg class={`icon icon-${name}`} viewBox="0 0 16 16" aria-hidden="true">
      <path d={PATHS[name]} />
    </svg>
  );
}

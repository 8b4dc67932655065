export { toMermaid } from './mermaid.ts';
export { type Marks, toSvg } from './svg.ts';

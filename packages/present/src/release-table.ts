import { type Instance, sameImage } from '@hashroll/deploy';
import { formatShare } from '@hashroll/rollout';
import type { Frame } from './progress';
import { readable } from './readable';
import { columns } from './short';

/** What is known of one service while a release goes on. */
export interface Row {
  readonly name: string;
  state: 'waiting' | 'busy' | 'good' | 'bad';
  step: string;
  /** The one that it is moving to. */
  image?: string | undefined;
  /** Set while a strategy, and not the number of instances, decides the new version's share of the traffic. */
  traffic?: string | undefined;
  instances: readonly Instance[];
  /** What each gate has seen in this step. */
  readonly gates: Map<string, string>;
}

const ROLES = ['old', 'new', 'standby', 'starting', 'draining', 'stopped', 'failing', 'unknown'];
const MAX_STEP_WIDTH = 40;
const MIN_STEP_WIDTH = 12;
/** What a row takes up to the end of its traffic, apart from the name and the step. */
const OTHER_WIDTH = '✓ '.length + '  '.length + '  traffic…'.length;

/** A row for each service, with its gates' evidence beneath. If they don't all fit, those at work come first. */
export function drawRelease(rows: readonly Row[], { colours, spinner, width, height }: Frame): string[] {
  const marks = { waiting: ' ', busy: spinner, good: '✓', bad: '✗' };
  const paint = { waiting: colours.dim, busy: String, good: colours.green, bad: colours.red };
  const fit = (line: string) => cut(line, width);
  // On a narrow terminal the step gives way, so that the traffic stays in view.
  const room = width - OTHER_WIDTH - Math.max('service'.length, ...rows.map(({ name }) => name.length));
  const stepWidth = Math.max(MIN_STEP_WIDTH, Math.min(MAX_STEP_WIDTH, room));
  const [header = '', ...lines] = columns([
    ['  service', 'step', 'traffic', 'instances'],
    ...rows.map((row) =>
      [`${marks[row.state]} ${row.name}`, row.step, trafficOf(row), countFleet(row)].map((cell, index) =>
        index === 1 ? cut(readable(cell), stepWidth) : readable(cell),
      ),
    ),
  ]);
  const blocks = rows.map(({ state, gates }, index) => ({
    rank: ['busy', 'bad', 'waiting', 'good'].indexOf(state),
    lines: [
      paint[state](fit(lines[index] ?? '')),
      ...[...gates].flatMap(([gate, detail]) =>
        evidenceLines(readable(gate), readable(detail), width).map((line) => colours.dim(fit(line))),
      ),
    ],
  }));
  const table = () => [colours.dim(fit(header)), ...blocks.flatMap((block) => block.lines)];
  if (table().length <= height) return table();
  blocks.sort((a, b) => a.rank - b.rank);
  return [
    ...table().slice(0, Math.max(0, height - 1)),
    colours.dim(fit(`  … ${rows.length} services in all`)),
  ];
}

/** A long URL or query must not push the counts off the screen. */
function evidenceLines(gate: string, detail: string, width: number): string[] {
  const line = `    ${gate}: ${detail}`;
  return line.length <= width ? [line] : [`    ${gate}:`, `      ${detail}`];
}

export function countFleet(row: Row): string {
  const roles = rolesOf(row);
  return ROLES.map((role) => `${roles.filter((other) => other === role).length} ${role}`)
    .filter((count) => !count.startsWith('0 '))
    .join(', ');
}

function rolesOf({ instances, image }: Row): string[] {
  return instances.map((one) =>
    one.state !== 'serving' ? one.state : sameImage(one.image, image) ? 'new' : 'old',
  );
}

function trafficOf(row: Row): string {
  if (row.traffic) return row.traffic;
  const serving = rolesOf(row).filter((role) => role === 'new' || role === 'old');
  if (serving.length === 0) return '';
  const share = serving.filter((role) => role === 'new').length / serving.length;
  // Weights and kept-alive connections skew what the counts suggest.
  return Number.isInteger(share) ? formatShare(share) : `~${Math.round(share * 100)}%`;
}

function cut(text: string, width: number): string {
  return text.length > width ? `${text.slice(0, width - 1)}…` : text;
}

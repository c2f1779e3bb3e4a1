import { createLogProgress, type Log } from '@hashroll/present/log-progress';
import { printable, withoutCiCommands } from '@hashroll/present/printable';
import type { Colours, Frame, Progress } from '@hashroll/present/progress';
import { readable } from '@hashroll/present/readable';
import type { Session } from './command';
import { colours, isInteractive } from './terminal';

const REDRAW_MS = 100;
const SPINNER = '⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏';
/** About a screenful. */
const RECENT_LINES = 40;

type Screen = ReturnType<typeof import('log-update').createLogUpdate>;

interface CliProgress extends Progress {
  /** The last lines that stayed, so that an error need not quote them again. */
  readonly recent: readonly string[];
}

/** Redrawn in place on a terminal, plain lines elsewhere. */
export function createProgress(stream: NodeJS.WriteStream, env: Session['env']): CliProgress {
  const palette = colours(stream, env);
  const recent: string[] = [];
  function line(text: string): void {
    if (recent.push(text) > RECENT_LINES) recent.shift();
    stream.write(`${withoutCiCommands(text)}\n`);
  }
  const log: Log = {
    line,
    warn(text, code, hint) {
      line(`${palette.yellow('warning:')} ${text}${code ? palette.dim(` [${code}]`) : ''}`);
      if (hint) line(`  ${hint}`);
    },
  };
  return {
    ...(isInteractive(stream, env) ? liveProgress(stream, log, palette) : createLogProgress(log)),
    recent,
  };
}

function liveProgress(stream: NodeJS.WriteStream, log: Log, colours: Colours): Progress {
  const statuses = new Map<string, string>();
  let draw = drawStatuses;
  let screen: Screen | undefined;
  let timer: NodeJS.Timeout | undefined;
  let soon: NodeJS.Immediate | undefined;

  function drawStatuses({ spinner, width }: Frame): readonly string[] {
    return [...statuses].map(([subject, text]) =>
      colours.dim(`${spinner} ${readable(`${subject}: ${text}`)}`.slice(0, width)),
    );
  }

  async function redraw(): Promise<void> {
    // Loaded late, so that a quick command never pays for it.
    const { createLogUpdate } = await import('log-update');
    screen ??= createLogUpdate(stream, { showCursor: true });
    const spinner = SPINNER.charAt(Math.floor(performance.now() / REDRAW_MS) % SPINNER.length);
    const lines = draw({ colours, spinner, width: stream.columns - 1, height: stream.rows - 1 });
    if (lines.length === 0) screen.clear();
    // A tab is wider than it counts. Its line would wrap, and each frame would leave a row behind.
    else screen(lines.join('\n').replaceAll('\t', ' '));
  }

  /** Clears the picture for a line that stays. Waiting for the next frame would make it flicker. */
  function makeRoom(): void {
    if (!screen) return;
    screen.clear();
    clearImmediate(soon);
    soon = setImmediate(redraw);
  }

  function start(): void {
    timer ??= setInterval(redraw, REDRAW_MS).unref();
  }

  function status(subject: string, text: string | undefined): void {
    if (text === undefined) statuses.delete(subject);
    else statuses.set(subject, text);
    start();
  }

  return {
    line(text) {
      makeRoom();
      log.line(readable(text));
    },
    warn(text, code, hint) {
      makeRoom();
      log.warn(readable(text), code, hint && printable(hint));
    },
    step() {},
    status,
    output(subject, text) {
      if (draw === drawStatuses) return status(subject, text);
      makeRoom();
      log.line(printable(`${subject} | ${text}`));
    },
    panel(picture) {
      draw = picture;
      start();
    },
    stop() {
      clearInterval(timer);
      draw = () => [];
      screen?.clear();
    },
  };
}

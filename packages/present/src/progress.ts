import type picocolors from 'picocolors';

export type Colours = ReturnType<typeof picocolors.createColors>;

/** One moment of a live picture. */
export interface Frame {
  readonly colours: Colours;
  readonly spinner: string;
  readonly width: number;
  readonly height: number;
}

/** Where an app shows work as it goes. */
export interface Progress {
  /** A line that stays. */
  line(text: string): void;
  /** The code is shown so that the user can list it in `ignoreWarnings`. */
  warn(text: string, code?: string, hint?: string): void;
  /** The step that `subject` has reached, or nothing while it rests. Only logs get it; a terminal has the panel. */
  step(subject: string, text: string | undefined): void;
  /** How far `subject` has got, or nothing once it is done. Logs get a change only every few seconds. */
  status(subject: string, text: string | undefined): void;
  /**
   * A line of another program's output. Logs get every line. A terminal shows only the latest, unless it has
   * a panel.
   */
  output(subject: string, text: string): void;
  /** A live picture in place of the statuses, which only a terminal shows. Its lines must be printable, and fit. */
  panel(draw: (frame: Frame) => readonly string[]): void;
  stop(): void;
}

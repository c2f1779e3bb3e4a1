import type { Colours } from '@hashroll/present/progress';
import picocolors from 'picocolors';
import type { Session } from './command';

/** Whether a person is watching this stream, so that it may be redrawn. */
export function isInteractive(stream: NodeJS.WriteStream, env: Session['env']): boolean {
  // A terminal that a script allocates, as with `ssh -tt`, has a size of 0, and nothing can be drawn on it.
  const hasSize = stream.columns > 0 && stream.rows > 0;
  return stream.isTTY === true && hasSize && env.TERM !== 'dumb' && !env.CI;
}

function wantsColour(stream: NodeJS.WriteStream, env: Session['env']): boolean {
  if (env.NO_COLOR) return false;
  return env.FORCE_COLOR ? env.FORCE_COLOR !== '0' : stream.isTTY === true && env.TERM !== 'dumb';
}

export function colours(stream: NodeJS.WriteStream, env: Session['env']): Colours {
  return picocolors.createColors(wantsColour(stream, env));
}

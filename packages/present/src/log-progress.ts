import { printable } from './printable';
import type { Progress } from './progress';
import { readable } from './readable';

const STATUS_EVERY_MS = 5000;
/** Some runners end a job that prints nothing for a few minutes. */
const HEARTBEAT_MS = 60_000;

/** Both are given printable text. */
export interface Log {
  line(text: string): void;
  warn(text: string, code: string | undefined, hint: string | undefined): void;
}

interface Subject {
  step?: string | undefined;
  status?: string | undefined;
  loggedStatus?: string | undefined;
  since: number;
  loggedAt: number;
}

/** Progress as plain lines, for a CI job or a file. What has not changed is not said again. */
export function createLogProgress(log: Log): Progress {
  const subjects = new Map<string, Subject>();
  let timer: NodeJS.Timeout | undefined;
  let lastLine: string | undefined;

  function line(text: string): void {
    lastLine = text;
    log.line(readable(text));
  }

  function subjectOf(name: string): Subject {
    timer ??= setInterval(logStatuses, STATUS_EVERY_MS).unref();
    const subject = subjects.get(name) ?? { since: performance.now(), loggedAt: performance.now() };
    subjects.set(name, subject);
    return subject;
  }

  function say(name: string, text: string): void {
    subjectOf(name).loggedAt = performance.now();
    line(`${name}: ${text}`);
  }

  function logStatuses(): void {
    for (const [name, subject] of subjects) {
      const { step, status, loggedStatus, since, loggedAt } = subject;
      subject.loggedStatus = status;
      if (status && status !== loggedStatus) say(name, status);
      else if ((step ?? status) && performance.now() - loggedAt >= HEARTBEAT_MS)
        say(name, `${step ?? status} (${Math.floor((performance.now() - since) / 60_000)} min so far)`);
    }
  }

  return {
    line,
    warn: (text, code, hint) => log.warn(readable(text), code, hint && printable(hint)),
    step(name, text) {
      if (text === undefined) return void subjects.delete(name);
      const subject = subjectOf(name);
      if (subject.step === text) return;
      Object.assign(subject, { step: text, since: performance.now(), loggedAt: performance.now() });
      // A step that a terminal should keep too has just been given as a line.
      if (lastLine !== `${name}: ${text}`) say(name, text);
    },
    status(name, text) {
      if (text === undefined) subjects.delete(name);
      else subjectOf(name).status = text;
    },
    output(name, text) {
      const subject = subjectOf(name);
      Object.assign(subject, { loggedStatus: subject.status, loggedAt: performance.now() });
      log.line(printable(`${name} | ${text}`));
    },
    panel() {},
    stop() {
      clearInterval(timer);
      subjects.clear();
    },
  };
}

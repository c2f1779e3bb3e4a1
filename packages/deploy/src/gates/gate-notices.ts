import type { Notice } from '../call';
import type { NotConnected } from './gate-client';

/** A mistake in the gate's settings, which no deploy can fix. */
export function invalid(gate: string, problem: string, hint: string): Notice {
  return { severity: 'error', code: 'GATE_INVALID', message: `the gate ${gate} ${problem}`, hint };
}

/** A wrong address, unless an outage explains it. */
export function unreachable(gate: string, cause: string): Notice {
  return {
    severity: 'error',
    code: 'GATE_UNREACHABLE',
    message: `the gate ${gate} can't reach its server: ${cause}`,
    hint: 'Check its url, and HTTPS_PROXY and NO_PROXY. If only the new version serves that address, add the gate after this deploy.',
  };
}

export function notConnected(gate: string, { code, proxyStatus }: NotConnected): Notice {
  return proxyStatus !== undefined && proxyStatus < 500
    ? invalid(
        gate,
        `is turned away: ${code}`,
        'Check the login in the proxy variable, or list the host in NO_PROXY.',
      )
    : unreachable(gate, code);
}

/** Only a warning, since this deploy may be the fix. */
export function failingNow(gate: string, detail: string, advice: string): Notice {
  return {
    severity: 'warning',
    code: 'GATE_FAILING',
    message: `the gate ${gate} would fail now: ${detail}. ${advice}`,
  };
}

/** Whether a preflight has given `failingNow` for this gate. */
export function saysFailingNow(notices: readonly Notice[], gate: string): boolean {
  return notices.some(({ message }) => message.startsWith(`the gate ${gate} would fail now:`));
}

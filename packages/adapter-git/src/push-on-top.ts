import { setTimeout as sleep } from 'node:timers/promises';
import type { Call } from '@hashroll/deploy';
import { HashrollError, messageOf } from '@hashroll/errors';
import { fetchHead, type Head } from './head';
import { shortId } from './message';
import type { Clone, PushResult } from './repository/clone';
import { isDenied, remoteError } from './repository/run-git';

/** What to do at one head: nothing, or one commit. */
export type Decision<T> =
  | { readonly result: T }
  | { readonly text: string; readonly message: string; readonly hints: Hints; resultOf(commit: string): T };

/** What to do if the push fails, which depends on what the commit is for. */
export interface Hints {
  readonly ifRefused: string | undefined;
  readonly retry: string;
}

const MOST_PUSHES = 8;
const MOST_UNANSWERED = 3;

/**
 * Pushes what `decide` makes of the branch. After a failed push it fetches and decides anew, so `decide` must
 * know its own commit: a push may arrive although its answer is lost.
 */
export async function pushOnTop<T>(
  clone: Clone,
  call: Call,
  decide: (head: Head) => Promise<Decision<T>>,
): Promise<T> {
  let head = await fetchHead(clone);
  for (let [pushes, unanswered] = [0, 0]; ; ) {
    const decision = await decide(head);
    if ('result' in decision) return decision.result;
    const { hints } = decision;
    if (pushes++ === MOST_PUSHES) throw busy(clone, head, hints);

    const commit = await clone.commit(head.parent, decision.text, decision.message);
    const push = await clone.push(commit, head.branch);
    if (push.state === 'passed') return decision.resultOf(commit);
    if (push.rejection === undefined && isDenied(push)) throw remoteError(clone.settings, 'push to', push);

    // The random pause keeps releases that collided from colliding again.
    await sleep(Math.random() * 100 * pushes);
    const { tip } = head;
    head = await fetchHead(clone).catch((error: unknown) => {
      call.signal.throwIfAborted();
      throw push.rejection === undefined
        ? inDoubt(head, commit, messageOf(error), hints)
        : refused(clone, head, push, hints);
    });
    if (head.tip === commit) return decision.resultOf(commit);
    // Servers word a lost race in many ways, so only the branch itself tells that from a refusal.
    if (head.tip !== tip)
      call.onEvent({ type: 'message', text: `${head.branch} has moved, so trying again on top` });
    else if (push.rejection !== undefined) throw refused(clone, head, push, hints);
    else if (++unanswered === MOST_UNANSWERED) throw remoteError(clone.settings, 'push to', push);
  }
}

function refused({ settings }: Clone, { branch }: Head, push: PushResult, hints: Hints): HashrollError {
  const reason = push.complaint ? `${push.rejection}: ${push.complaint}` : push.rejection;
  const message = `${settings.remote.name} refused the push to ${branch}: ${reason}`;
  return new HashrollError('REFUSED_PUSH', message, { hint: hints.ifRefused });
}

function inDoubt({ branch }: Head, commit: string, cause: string, { retry }: Hints): HashrollError {
  const message = `the push of ${shortId(commit)} got no answer, and it may or may not be on ${branch}: ${cause}`;
  return new HashrollError('GIT_UNAVAILABLE', message, { hint: retry });
}

function busy({ settings }: Clone, { branch }: Head, { retry }: Hints): HashrollError {
  const message = `${branch} of ${settings.remote.name} moved during each of ${MOST_PUSHES} pushes`;
  return new HashrollError('GIT_BUSY', message, { hint: `Nothing was pushed. ${retry}` });
}

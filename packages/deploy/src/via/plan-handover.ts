import { HashrollError } from '@hashroll/errors';
import type { DeployOptions } from '../deploy-options';
import { endedBy } from '../deploy-result';
import type { Prepared } from '../prepare';
import { refusalOf } from '../refusal';
import { roll } from '../roll';
import type { Preflight } from '../target';
import { callOwner, Handover, type HandoverOptions } from './handover';
import type { OwnerChange, OwnerFindings } from './owner';
import { changeOf, checkChange, type ImageMove, type ViaReport } from './via';

/** A service whose own preflight has found no obstacle. */
export interface Candidate {
  readonly name: string;
  readonly rollout: DeployOptions;
  readonly prepared: Prepared;
  readonly preflight: Preflight;
}

export interface HandoverPlan<T> {
  readonly services: readonly T[];
  /** Unset if the owner is to be told nothing. */
  readonly handover?: Handover | undefined;
  /** For a dry run. */
  readonly report?: ViaReport | undefined;
}

type Scope = Omit<HandoverOptions, 'members'>;

/**
 * Adds the owner's preflight. If the owner is to be told anything, every service follows its workload, since an
 * upgrade may change one whose image stays. It changes nothing.
 */
export async function planHandover<T extends Candidate>(
  candidates: readonly T[],
  scope: Scope,
): Promise<HandoverPlan<T>> {
  const { via, head } = scope;
  const stranger = candidates.find(({ rollout }) => !rollout.target.isOwned);
  if (stranger) {
    const message = `${stranger.rollout.target.name} can't follow ${via.owner.name}`;
    const hint = 'Only Kubernetes workloads can. Give the other targets an environment of their own.';
    return refusing(candidates, new HashrollError('REFUSED_PREFLIGHT', message, { hint }));
  }

  const members = candidates.map(({ name, rollout, preflight }) => ({
    service: name,
    reference: rollout.image,
    previous: preflight.previous,
    timeoutMs: rollout.timeoutMs,
    open: preflight.owned?.open,
    isMidRollout: preflight.owned?.isMidRollout && !preflight.owned.open,
  }));
  const { state, actions, refusal } = await checkOwner(changeOf(via, head, members), scope);
  if (refusal) return refusing(candidates, refusal);
  if (state !== 'differs' && candidates.every(({ preflight }) => preflight.state !== 'differs'))
    return { services: candidates };

  const handover = new Handover({ ...scope, members, stateAtStart: state });
  const services = candidates.map((one) => {
    const { name, rollout, preflight } = one;
    const own = handover.forService(name);
    const start = () => roll({ ...rollout, signal: own.signal }, preflight, 0, own);
    return { ...one, prepared: { state: 'ready', preflight, roll: start } };
  });
  return { services, handover, report: { owner: via.owner.name, planned: actions } };
}

/** Has the owner begin its preflight beside `work`, and stops it if `work` ends without asking for the result. */
export async function besideOwner<T>(
  moves: readonly ImageMove[],
  scope: Scope,
  work: () => Promise<T>,
): Promise<T> {
  const { via, head } = scope;
  const over = new AbortController();
  const signal = AbortSignal.any(scope.signal ? [scope.signal, over.signal] : [over.signal]);
  const begun = callOwner({ ...scope, signal }, async (call) =>
    via.owner.beginPreflight?.(changeOf(via, head, moves), call),
  ).catch(() => {});
  try {
    return await work();
  } finally {
    over.abort();
    await begun;
  }
}

/** Reports the owner's warnings, and makes one refusal of its errors. */
export async function checkOwner(
  change: OwnerChange,
  scope: Omit<Scope, 'head'>,
): Promise<OwnerFindings & { readonly refusal: HashrollError | undefined }> {
  const { via, reporter } = scope;
  const findings = await callOwner(scope, (call) => checkChange(via, change, call));
  const { notices } = findings;
  for (const { severity, code, message, hint } of notices) {
    if (severity === 'warning') reporter.warn(code, message, hint);
    if (severity === 'info') reporter.say(message);
  }
  const refusal = refusalOf(via.owner, { notices, previous: undefined, state: 'differs', plan: undefined });
  return { ...findings, refusal };
}

function refusing<T extends Candidate>(candidates: readonly T[], refusal: HashrollError): HandoverPlan<T> {
  return {
    services: candidates.map((one) => {
      const { previous, notices } = one.preflight;
      const result = { ...endedBy('refused', refusal), reference: one.rollout.image, previous, notices };
      return { ...one, prepared: { state: 'ended', result } };
    }),
  };
}

import { type Call, type Notice, type OwnerChange, type OwnerFindings, parseImage } from '@hashroll/deploy';
import { isHashrollError } from '@hashroll/errors';
import { checkValues, renderProbes } from './check-values';
import { belongsTo, overwritten } from './containers';
import { hasFlag } from './flags';
import type { Helm, Upgrade } from './helm';
import type { Rendered, Status } from './output';
import { findAuthor, pendingNotice } from './pending';
import { changesNothing, hasInForce, isForeignUpgrade, isInstalled, planChange } from './plan';
import { isPending } from './revision';
import { leavesOf, settingsAt, settingsOf, valueAt } from './values';

const PATHS_SHOWN = 5;

export type Probing = Promise<Rendered | undefined>;

/** A deploy of all services takes no value from the release, so its dry run needn't wait for anything. */
export function beginDryRun(helm: Helm, change: OwnerChange, call: Call): Probing | undefined {
  const isWhole = change.kind === 'deploy' && change.keeps.length === 0;
  return isWhole ? renderProbes(helm, bareUpgrade(change), change.images, call) : undefined;
}

export async function preflight(
  helm: Helm,
  change: OwnerChange,
  call: Call,
  probing: Probing | undefined = beginDryRun(helm, change, call),
): Promise<OwnerFindings> {
  const probingEnded = probing?.catch(() => {});
  try {
    const latest = await helm.status(call);
    if (!latest || !isPending(latest)) return await checkChange(helm, change, latest, call, probing);
    // Helm won't even render an upgrade now, so the checkpoint makes these checks after the recovery.
    const notice = pendingNotice(helm, latest, await findAuthor(helm, latest, change, call));
    const actions = [`recover revision ${latest.number}`, helm.show(bareUpgrade(change))];
    return { notices: [notice], state: 'differs', actions };
  } catch (error) {
    if (!isHashrollError(error, 'HELM_UNAVAILABLE')) throw error;
    return refusal({ code: error.code, message: error.message, hint: error.hint });
  } finally {
    await probingEnded;
  }
}

/** `probing` is the run of `renderProbes`, if that has begun already. */
export async function checkChange(
  helm: Helm,
  change: OwnerChange,
  latest: Status | undefined,
  call: Call,
  probing?: Probing,
): Promise<OwnerFindings> {
  const unset = change.images.find(({ values }) => Object.keys(values).length === 0);
  if (unset)
    return refusal({
      code: 'HELM_VALUE_UNUSED',
      message: `no value is set for the image of ${unset.service}`,
      hint: `Give its target a set, such as: set: { ${unset.service}.image: "{reference}" }`,
    });

  // A way back is only about images, so this needs no look at the chart or the history.
  if (change.kind === 'rollback' && hasInForce(latest, change))
    return { notices: [], state: 'same', actions: [] };

  const plan = await planChange(helm, change, latest, call);
  if (plan.action === 'rollback') {
    const { manifest } = await helm.stored(plan.revision, call);
    const isSame = plan.revision === latest?.number && overwritten(latest.live, manifest).length === 0;
    return {
      notices: [...plan.notices, ...replacedImages(change, latest, manifest)],
      state: isSame ? 'same' : 'differs',
      actions: [`helm rollback ${helm.options.release} ${plan.revision}`],
    };
  }

  try {
    const { images } = change;
    const [probed, isSame] = await Promise.all([
      probing ?? renderProbes(helm, plan.upgrade, images, call),
      changesNothing(helm, plan.upgrade, latest, call),
    ]);
    const { notices, rendered } = await checkValues(helm, plan.upgrade, { images, probed }, call);
    notices.push(...replacedImages(change, latest, rendered.manifest));
    // This environment's own values are dropped only because they have left its files.
    const dropped = droppedValues(latest, rendered);
    if (latest && dropped && (await isForeignUpgrade(helm, latest, change, call))) notices.push(dropped);
    if (hasFlag(helm.flags, 'wait')) notices.push(WAITS);
    return { notices, state: isSame ? 'same' : 'differs', actions: [helm.show(plan.upgrade)] };
  } catch (error) {
    if (!isHashrollError(error, 'HELM_FAILED')) throw error;
    const message = error.message.replace(/^helm \w+ failed/, "the chart can't be rendered");
    return refusal({ code: 'HELM_DRY_RUN_FAILED', message, hint: dryRunHint(change, latest) });
  }
}

function bareUpgrade({ images }: OwnerChange): Upgrade {
  return { settings: settingsOf(images), forceConflicts: false };
}

function refusal(notice: Omit<Notice, 'severity'>): OwnerFindings {
  return { notices: [{ severity: 'error', ...notice }], state: 'unknown', actions: [] };
}

function dryRunHint({ kind, keeps }: OwnerChange, latest: Status | undefined): string | undefined {
  if (kind === 'rollback')
    return "No revision in Helm's history has just these images, so this rollback needs the chart. Run it in a checkout.";
  if (isInstalled(latest) || keeps.length === 0) return undefined;
  return 'If the chart needs the images of the other services, deploy them all together the first time.';
}

/** Helm would put a stale image back where another service was deployed behind its back. */
function replacedImages(change: OwnerChange, latest: Status | undefined, manifest: string): Notice[] {
  if (!isInstalled(latest)) return [];
  const kept = Object.values(settingsAt(latest.values, change.keeps)).map(String);
  return overwritten(latest.live, manifest)
    .filter((container) => !belongsTo(container, change.images))
    .flatMap(({ workload, image, writer }): Notice[] => {
      const { repository } = parseImage(image);
      const isService = writer === 'hashroll' || kept.some((value) => value.includes(repository));
      // A sidecar that the chart doesn't have is left alone.
      if (!isService && !manifest.includes(repository)) return [];
      return [
        {
          severity: isService ? 'error' : 'warning',
          code: 'HELM_IMAGE_OVERWRITTEN',
          message: `${workload} has the image ${image}, which ${writer} wrote and Helm would replace with an older one`,
          hint: isService
            ? 'Release that service too, so that Helm learns its image.'
            : "Put it into the chart's values.",
        },
      ];
    });
}

/** As with any `helm upgrade`, the values of the last one are forgotten. That is easy to miss the first time. */
function droppedValues(latest: Status | undefined, { values }: Rendered): Notice | undefined {
  if (latest?.status !== 'deployed') return undefined;
  const paths = leavesOf(latest.values)
    .filter(([path, value]) => value !== null && valueAt(values, path) === undefined)
    .map(([path]) => path);
  if (paths.length === 0) return undefined;
  const more = paths.length > PATHS_SHOWN ? ` and ${paths.length - PATHS_SHOWN} more` : '';
  return {
    severity: 'warning',
    code: 'HELM_VALUES_DROPPED',
    message: `revision ${latest.number} was given ${paths.slice(0, PATHS_SHOWN).join(', ')}${more}, and this upgrade is not`,
    hint: "To keep them, put them into a values file, or add --reset-then-reuse-values to Helm's args.",
  };
}

const WAITS: Notice = {
  severity: 'warning',
  code: 'HELM_WAITS',
  message: "with --wait, a failing version is noticed only when Helm's time-out has passed",
  hint: 'hashroll waits for the pods itself. Keep --wait only if a post-upgrade hook needs them ready.',
};

import { HashrollError } from '@hashroll/errors';
import { planRefusal } from '@hashroll/present/plan-refusal';
import { readManifests } from '@hashroll/present/read-manifests';
import type { Report } from '@hashroll/present/report';
import { needsSummary, withoutWarnings } from '@hashroll/present/shown-plans';
import {
  type EcsOptions,
  type FleetOptions,
  type Goal,
  type KubernetesOptions,
  type Plan,
  type PlanFilesOptions,
  planEcs,
  planFiles,
  planFleet,
  planKubernetes,
  recommendSettings,
  renderMarkdown,
  renderMarkdownSummary,
  renderSvg,
  renderTerminal,
  renderTerminalSummary,
} from '@hashroll/rollout';
import type { Session } from '../../command';
import { colours } from '../../terminal';

interface Output {
  readonly format?: 'text' | 'markdown' | 'svg';
  readonly ignoreWarning?: readonly string[];
  readonly details?: boolean;
}

/** Most flags are named after the library's options. */
type Flags<Options> = Options & Output & { readonly replicas: number };

export function runKubernetes(flags: Flags<KubernetesOptions>, session: Session): Report {
  return plansReport([planKubernetes(flags)], flags, session);
}

export function runEcs(
  flags: Flags<EcsOptions> & { thresholdType?: string; thresholdValue?: number },
  session: Session,
): Report {
  const thresholdConfiguration = { type: flags.thresholdType, value: flags.thresholdValue };
  const circuitBreaker = { enable: true, thresholdConfiguration };
  return plansReport([planEcs({ ...flags, desiredCount: flags.replicas, circuitBreaker })], flags, session);
}

export function runNginx(flags: Flags<FleetOptions>, session: Session): Report {
  return plansReport([planFleet({ ...flags, instances: flags.replicas })], flags, session);
}

export async function runFile(
  paths: string[],
  { recursive, ...flags }: PlanFilesOptions & Output & { recursive?: boolean },
  session: Session,
): Promise<Report> {
  if (paths.length === 0 && process.stdin.isTTY) {
    throw new HashrollError('INVALID_USAGE', 'name a file, or pipe one in', {
      hint: 'See hashroll plan file --help',
    });
  }
  const { cwd, signal } = session;
  const files = await readManifests(paths.length > 0 ? paths : ['-'], { cwd, signal, recursive });
  return plansReport(planFiles(files, flags), flags, session);
}

export function runRecommend(flags: Flags<Goal>, session: Session): Report {
  const all = recommendSettings({ ...flags, instances: flags.replicas });
  const plans = withoutWarnings(
    all.flatMap(({ plan }) => plan ?? []),
    flags.ignoreWarning,
  );
  const document = {
    plans,
    recommendations: all.map(({ platform, text, plan }) => ({ platform, text, settings: plan?.settings })),
  };
  if (plans.length === 0) {
    const error = new HashrollError('REFUSED_PLAN', 'no settings meet this goal', { hint: all[0]?.text });
    return { document, text: '', problems: [{ error }] };
  }
  if (flags.format === 'svg') return { document, text: renderSvg(plans) };
  const advice = all.map(
    ({ platform, text }) => `${flags.format === 'markdown' ? '- ' : ''}${platform}: ${text}`,
  );
  return { document, text: `${advice.join('\n')}\n\n${render(plans, flags, session)}` };
}

function plansReport(all: readonly Plan[], output: Output, session: Session): Report {
  const plans = withoutWarnings(all, output.ignoreWarning);
  const error = planRefusal(plans);
  // On a terminal, the findings have just said all that the error would.
  const isRepeat = process.stdout.isTTY;
  // Elsewhere stdout may go to a file, so the verdict is repeated. The cure is in any output but a picture.
  const brief = error && output.format !== 'svg' ? new HashrollError(error.code, error.message) : error;
  return {
    document: { plans },
    get text() {
      return render(plans, output, session);
    },
    error,
    problems: brief && !isRepeat ? [{ error: brief }] : [],
  };
}

function render(plans: readonly Plan[], { format, details }: Output, { env }: Session): string {
  if (format === 'svg') return renderSvg(plans);
  const options = { colours: colours(process.stdout, env) };
  const isMarkdown = format === 'markdown';
  if (details || !needsSummary(plans))
    return isMarkdown ? renderMarkdown(plans) : renderTerminal(plans, options);
  return isMarkdown
    ? renderMarkdownSummary(plans)
    : `${renderTerminalSummary(plans, options)}. --details draws each.`;
}

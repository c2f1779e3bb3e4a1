import type { ProjectEvent } from '@hashroll/project';
import type { Progress } from './progress';

type EventFrom<Source> = Extract<ProjectEvent, { source: Source }>['event'];

const REPEAT_RETRY_MS = 10_000;

/** Shows the work on images. Commands that deploy show the rollout themselves. */
export function eventView(progress: Progress): (tagged: ProjectEvent) => void {
  const retryShownAt = new Map<string, number>();
  return (tagged) => {
    if (tagged.source === 'registry' && tagged.event.type === 'retry') {
      // When a registry is down, all requests are retried for one cause. A message is "could not …: cause".
      const cause = tagged.event.message.replace(/^.*?: /, '');
      if (performance.now() - (retryShownAt.get(cause) ?? -Infinity) < REPEAT_RETRY_MS) return;
      retryShownAt.set(cause, performance.now());
    }
    showEvent(tagged, progress);
  };
}

function showEvent(tagged: ProjectEvent, progress: Progress): void {
  if (tagged.source === 'hash')
    progress.status('hash', `read ${tagged.event.read} of ${tagged.event.found} files`);
  else progress.status('hash', undefined);
  if (tagged.source === 'savings')
    progress.status('savings', `commit ${tagged.event.done + 1} of ${tagged.event.total}`);
  if (tagged.source === 'release' && tagged.event.type === 'warning')
    progress.warn(tagged.event.message, tagged.event.code, tagged.event.hint);
  if (tagged.source === 'release' && tagged.event.type === 'message') progress.line(tagged.event.text);
  if (tagged.source === 'registry') showRegistryEvent(tagged.event, progress);
  if (tagged.source === 'prune') showPruneEvent(tagged.event, progress);
  if (tagged.source === 'service') showServiceEvent(tagged.service, tagged.event, progress);
}

function showRegistryEvent(event: EventFrom<'registry'>, progress: Progress): void {
  if (event.type === 'warning') progress.warn(event.message, event.code);
  if (event.type === 'retry')
    progress.line(`${event.message}; trying again in ${(event.delayMs / 1000).toFixed(1)} s`);
  if (event.type === 'copy-progress') {
    const [done, total] = [event.doneBytes, event.totalBytes].map((bytes) => Math.round(bytes / 1e6));
    progress.status('copy', event.doneBytes < event.totalBytes ? `${done} of ${total} MB` : undefined);
  }
}

function showPruneEvent(event: EventFrom<'prune'>, progress: Progress): void {
  if (event.type === 'warning') progress.warn(event.message, event.code);
  if (event.type === 'reading')
    progress.status(
      'prune',
      `read ${event.done} of ${event.total} tags and manifests in ${event.repository}`,
    );
  if (event.type === 'deleting')
    progress.status('prune', `deleting image ${event.done + 1} of ${event.total}`);
}

function showServiceEvent(service: string, event: EventFrom<'service'>, progress: Progress): void {
  switch (event.type) {
    case 'start':
      progress.status(service, 'asking the registry');
      break;
    case 'end':
      progress.status(service, undefined);
      break;
    case 'warning':
      progress.warn(`${service}: ${event.message}`, event.code);
      break;
    case 'miss':
      progress.line(
        `${service}: ${event.forced ? 'a build was asked for' : 'no image has these inputs yet'}`,
      );
      if (event.explanation?.summary) progress.line(`  Since the last image: ${event.explanation.summary}`);
      progress.status(service, 'building');
      break;
    case 'output':
      progress.output(service, event.line);
      break;
    case 'promoting':
      progress.line(`${service}: copying from ${event.from} to ${event.to}`);
      progress.status(service, 'copying');
      break;
    case 'adopted':
      progress.line(`${service}: another build of these inputs finished first, so its image is used`);
      break;
  }
}

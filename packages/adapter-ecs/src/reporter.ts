import { isDeepStrictEqual } from 'node:util';
import type { ServiceDeployment, Task } from '@aws-sdk/client-ecs';
import type { Call, Evidence, Instance } from '@hashroll/deploy';
import { stopReason } from './failed-tasks';
import { shortName } from './revisions';
import { type Ecs, instancesOf, type Snapshot } from './snapshot';
import { describePauses, describeStage } from './strategy/traffic';

export const DEADLOCK: RegExp = /unable to stop or start tasks during a deployment/;
const WARNINGS: readonly [string, RegExp][] = [
  ['DEADLOCK', DEADLOCK],
  ['PLACEMENT_FAILED', /unable to place a task/],
  ['TASKS_PROTECTED', /tasks? under protection/],
  ['LAUNCH_BACK_OFF', /unable to consistently start tasks/],
];
const TASKS_SHOWN = 3;
const EVENTS_SHOWN = 10;

/** Reports each thing that happens in a rollout once, and keeps what would explain a failure. */
export class Reporter {
  readonly #ecs: Ecs;
  readonly #container: string;
  readonly #seenEvents: Set<string | undefined>;
  readonly #events: string[] = [];
  readonly #failed = new Map<string | undefined, Task>();
  readonly #latest = new Map<string, string>();
  /** The logs that have been reported, by the task's ARN. */
  readonly #reportedLogs = new Map<string | undefined, Evidence[]>();

  /** Events from before `since` are left out. By default, that is all which the service has so far. */
  constructor(ecs: Ecs, { service, containers }: Snapshot, since?: Date) {
    this.#ecs = ecs;
    this.#container = containers[0];
    const old = service.events?.filter(({ createdAt }) => !since || Number(createdAt) < Number(since));
    this.#seenEvents = new Set(old?.map(({ id }) => id));
  }

  async report(
    seen: Snapshot & { serviceDeployment?: ServiceDeployment },
    failed: readonly Task[],
    call: Call,
  ): Promise<void> {
    for (const { id, message = '' } of seen.service.events?.toReversed() ?? []) {
      if (this.#seenEvents.has(id)) continue;
      this.#seenEvents.add(id);
      this.#events.push(message);
      const code = WARNINGS.find(([, pattern]) => pattern.test(message))?.[0];
      call.onEvent(code ? { type: 'warning', code, message } : { type: 'message', text: message });
    }
    if (seen.serviceDeployment?.status === 'IN_PROGRESS' && seen.serviceDeployment.lifecycleStage)
      this.#stage(seen.serviceDeployment, call);
    this.fleet(instancesOf(seen), call);

    for (const task of failed) {
      const message = `task ${shortName(task.taskArn)} stopped: ${stopReason(task)}`;
      if (!this.#failed.has(task.taskArn)) call.onEvent({ type: 'warning', code: 'TASK_FAILED', message });
      this.#failed.set(task.taskArn, task);
      // Logs come with a deployment's first failure only, as the others are likely to repeat it.
      if (task.lastStatus !== 'STOPPED' || !this.#changed(`logs ${task.startedBy}`, 'shown')) continue;
      const logs = await this.#logs(task, call);
      this.#reportedLogs.set(task.taskArn, logs);
      for (const { subject, lines } of logs) {
        for (const text of [`${subject}:`, ...lines.map((line) => `  ${line}`)])
          call.onEvent({ type: 'message', text });
      }
    }
  }

  fleet(instances: readonly Instance[], call: Call): void {
    if (this.#changed('fleet', JSON.stringify(instances))) call.onEvent({ type: 'fleet', instances });
  }

  async evidence(call: Call): Promise<Evidence[]> {
    const tasks = [...this.#failed.values()].slice(-TASKS_SHOWN);
    const last = tasks.findLast(({ lastStatus }) => lastStatus === 'STOPPED') ?? tasks.at(-1);
    const reasons = tasks.map((task) => `${shortName(task.taskArn)}: ${stopReason(task)}`);
    const evidence: Evidence[] = [
      { subject: 'service events', lines: this.#events.slice(-EVENTS_SHOWN), reported: true },
      { subject: 'stopped tasks', lines: reasons, reported: true },
      ...(last ? await this.#logsOfFailure(last, call) : []),
    ];
    return evidence.filter(({ lines }) => lines.length > 0);
  }

  /**
   * A task that failed in the same way, and whose logs have been reported, stands in for `last`. They are read
   * again, since lines reach CloudWatch late.
   */
  async #logsOfFailure(last: Task, call: Call): Promise<Evidence[]> {
    const isAlike = (task: Task) =>
      task.startedBy === last.startedBy && stopReason(task) === stopReason(last);
    const task =
      [...this.#failed.values()].find((one) => this.#reportedLogs.has(one.taskArn) && isAlike(one)) ?? last;
    const logs = await this.#logs(task, call);
    const isReported = isDeepStrictEqual(logs, this.#reportedLogs.get(task.taskArn));
    return isReported ? logs.map((one) => ({ ...one, reported: true })) : logs;
  }

  #stage(serviceDeployment: ServiceDeployment, call: Call): void {
    const { aws } = this.#ecs;
    const text = describeStage(serviceDeployment);
    if (this.#changed('stage', text)) call.onEvent({ type: 'message', text });
    if (aws.options.answerPauseHooks) return;
    for (const message of describePauses(serviceDeployment)) aws.warn(call, 'PAUSED', message);
  }

  /** The client of CloudWatch Logs is loaded only when a task has failed. */
  async #logs(task: Task, call: Call): Promise<Evidence[]> {
    return (await import('./logs')).logsOf(this.#ecs, task, this.#container, call);
  }

  #changed(topic: string, value: string): boolean {
    const changed = this.#latest.get(topic) !== value;
    this.#latest.set(topic, value);
    return changed;
  }
}

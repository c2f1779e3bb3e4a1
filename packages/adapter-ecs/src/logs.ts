import {
  CloudWatchLogsClient,
  GetLogEventsCommand,
  type GetLogEventsRequest,
  type GetLogEventsResponse,
} from '@aws-sdk/client-cloudwatch-logs';
import type { ContainerDefinition, Task } from '@aws-sdk/client-ecs';
import type { Call, Evidence } from '@hashroll/deploy';
import { messageOf } from '@hashroll/errors';
import { type Aws, request } from './aws';
import { awsError } from './aws-error';
import { clientConfigOf } from './client-config';
import { failedContainer } from './failed-tasks';
import { containerOf, shortName } from './revisions';
import type { Ecs } from './snapshot';

export type LogReader = (input: GetLogEventsRequest, call: Call) => Promise<GetLogEventsResponse>;

const LINES = 20;
const LINE_LENGTH = 500;
const PAGES = 10;

/** The last log lines of the container that most likely stopped the task. */
export async function logsOf(
  { aws, revisions }: Ecs,
  task: Task,
  own: string,
  call: Call,
): Promise<Evidence[]> {
  const { name = own } = failedContainer(task, own) ?? {};
  const id = shortName(task.taskArn);
  const evidence = (...lines: string[]) => [{ subject: `task ${id}, last log lines of ${name}`, lines }];
  try {
    const revision = await revisions.get(task.taskDefinitionArn, call);
    const container = containerOf(revision, name) ?? {};
    const stream = streamOf(task, container);
    if (task.stopCode === 'TaskFailedToStart' || !stream) return [];
    if (aws.options.client && !aws.options.logsClient)
      return evidence('not read, as client was given without logsClient');
    const read = () => lastLines(logReader(aws, container), stream, call);
    const lines = await aws.optional('Log lines are not shown', call, read);
    return lines?.length ? evidence(...lines) : [];
  } catch (error) {
    call.signal.throwIfAborted();
    return evidence(`not read: ${messageOf(error)}`);
  }
}

/** Where CloudWatch Logs has a container's output, if it does. */
export function streamOf(
  task: Task,
  { name, logConfiguration }: ContainerDefinition,
): GetLogEventsRequest | undefined {
  const { logDriver, options = {} } = logConfiguration ?? {};
  const { 'awslogs-group': logGroupName, 'awslogs-stream-prefix': prefix } = options;
  // Without a prefix, the stream has the name of the Docker container's id.
  const logStreamName = prefix
    ? `${prefix}/${name}/${shortName(task.taskArn)}`
    : task.containers?.find((one) => one.name === name)?.runtimeId;
  return logDriver === 'awslogs' && logStreamName ? { logGroupName, logStreamName } : undefined;
}

/** Reads pages in the region that the container logs to. */
export function logReader(aws: Aws, { logConfiguration }: ContainerDefinition): LogReader {
  const region = logConfiguration?.options?.['awslogs-region'];
  const client =
    aws.options.logsClient ??
    new CloudWatchLogsClient({
      ...clientConfigOf(aws.options, 'CLOUDWATCH_LOGS'),
      ...(region && { region }),
    });
  return (input, { signal }) =>
    request(signal, (abortSignal) => client.send(new GetLogEventsCommand(input), { abortSignal })).catch(
      (error: unknown) => Promise.reject(awsError('logs:GetLogEvents', error)),
    );
}

async function lastLines(read: LogReader, stream: GetLogEventsRequest, call: Call) {
  const lines: string[] = [];
  let nextToken: string | undefined;
  // A page can be short or empty though more follow. The stream ends where the token stays the same.
  for (let count = 0; count < PAGES && lines.length < LINES; count++) {
    const page = await read({ ...stream, limit: LINES, startFromHead: false, nextToken }, call);
    const messages = page.events?.map(({ message = '' }) => message.trimEnd()) ?? [];
    lines.unshift(...messages.flatMap((message) => message.split(/\r?\n/)).slice(-LINES));
    if (page.nextBackwardToken === nextToken) break;
    nextToken = page.nextBackwardToken;
  }
  return lines.slice(-LINES).map((line) => line.slice(0, LINE_LENGTH));
}

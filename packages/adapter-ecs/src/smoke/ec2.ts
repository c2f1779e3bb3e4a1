import { text } from 'node:stream/consumers';
import { ECSClient, type ECSClientConfig } from '@aws-sdk/client-ecs';
import type { Call } from '@hashroll/deploy';
import { type Aws, request } from '../aws';
import { awsError } from '../aws-error';
import { clientConfigOf, endpointOf } from '../client-config';
import { proxyHandler } from '../proxy';

/**
 * ECS doesn't know the address of a container instance, so this asks EC2. Its SDK is several times the size of
 * hashroll, so the one request is signed with the ECS client's credentials instead.
 */
export async function privateAddress(aws: Aws, instanceId: string, call: Call): Promise<string | undefined> {
  const answer = await request(call.signal, (signal) => describeInstance(aws, instanceId, signal)).catch(
    (error: unknown) => {
      call.signal.throwIfAborted();
      throw awsError('ec2:DescribeInstances', error);
    },
  );
  // Its other network interfaces have addresses too, which belong to tasks.
  return element(answer.replace(/<networkInterfaceSet>.*<\/networkInterfaceSet>/s, ''), 'privateIpAddress');
}

async function describeInstance(aws: Aws, instanceId: string, abortSignal: AbortSignal): Promise<string> {
  const { options } = aws;
  const { config } = new ECSClient(clientConfigOf(options, 'EC2') as ECSClientConfig);
  const region = await config.region();
  // Each partition has a domain of its own, which ECS's endpoint gives.
  const usual = config.endpointProvider({ Region: region }).url.href.replace('//ecs.', '//ec2.');
  const url = new URL(endpointOf(options, 'EC2') ?? usual);
  const query = { Action: 'DescribeInstances', Version: '2016-11-15', 'InstanceId.1': instanceId };
  const body = new URLSearchParams(query).toString();
  const unsigned = {
    method: 'POST',
    protocol: url.protocol,
    hostname: url.hostname,
    port: Number(url.port) || undefined,
    path: url.pathname,
    headers: {
      host: url.host,
      'content-type': 'application/x-www-form-urlencoded',
      'content-length': String(Buffer.byteLength(body)),
    },
    body,
  };
  const signer = await config.signer();
  const signed = await signer.sign(unsigned, { signingService: 'ec2', signingRegion: region });
  const handler = proxyHandler(options.env);
  const { response } = await handler.handle(signed as Parameters<typeof handler.handle>[0], { abortSignal });
  const answer = await text(response.body);
  if (response.statusCode === 200) return answer;
  throw Object.assign(new Error(element(answer, 'Message') ?? `HTTP ${response.statusCode}`), {
    name: element(answer, 'Code') ?? 'Error',
    $metadata: { httpStatusCode: response.statusCode },
  });
}

function element(xml: string, name: string): string | undefined {
  return new RegExp(`<${name}>([^<]+)</${name}>`).exec(xml)?.[1];
}

import { until } from '@hashroll/testkit/daemon';
import { serve } from '@hashroll/testkit/http-server';
import { expect, onTestFinished, test } from 'vitest';
import { endpointOf } from './gate-client';
import { Probe } from './probe';

test('a busy destination is passed over, and the numbers of the samples have no gap', async () => {
  const paths = [];
  const server = await serve((request, response) => response.end(void paths.push(request.url)));
  onTestFinished(server.stop);
  let looks = 0;
  const endpoints = [
    { ...endpointOf({ url: `${server.url}/always` }), isBusy: () => true },
    { ...endpointOf({ url: `${server.url}/at-times` }), isBusy: () => looks++ % 2 === 0 },
  ];
  const numbers = [];
  const probe = new Probe({ rate: 500, timeoutMs: 10_000, keepAlive: true }, endpoints);
  probe.on('sample', ({ number }) => numbers.push(number));
  await until('some answers', () => numbers.length >= 5);
  await probe.stop();
  expect(new Set(paths)).toEqual(new Set(['/at-times']));
  expect(numbers.sort((a, b) => a - b)).toEqual([...paths.keys()]);
});

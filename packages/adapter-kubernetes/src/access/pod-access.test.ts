import { connect } from 'node:net';
import { PassThrough } from 'node:stream';
import { until } from '@hashroll/testkit/daemon';
import { expect, onTestFinished, test } from 'vitest';
import { podAccess } from './pod-access';

test('a tunnel is busy while port-forwards pile up, and free once they have opened or failed', async () => {
  const waiting = [];
  let isSlow = false;
  const forwardPort = async () =>
    isSlow ? new Promise((resolve, reject) => waiting.push({ resolve, reject })) : new PassThrough();
  const call = { signal: new AbortController().signal, onEvent() {} };
  const tunnel = await podAccess({ forwardPort }).reach({ name: 'api-1', address: '10.0.0.1:80' }, call);
  onTestFinished(() => tunnel.close());
  isSlow = true;
  async function connectUntil(count) {
    connect(Number(tunnel.address.split(':')[1]), '127.0.0.1').on('error', () => {});
    await until('a port-forward to be asked for', () => waiting.length === count);
    return tunnel.isBusy();
  }

  const busy = [];
  for (const count of [1, 2, 3, 4]) busy.push(await connectUntil(count));
  expect(busy).toEqual([false, false, false, true]);
  waiting[0].resolve(new PassThrough());
  await until('the tunnel to be free', () => !tunnel.isBusy());
  expect(await connectUntil(5)).toBe(true);
  waiting[1].reject(new Error('the pod is gone'));
  await until('the tunnel to be free', () => !tunnel.isBusy());
});

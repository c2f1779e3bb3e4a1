import { HashrollError } from '@hashroll/errors';
import { expect, onTestFinished, test, vi } from 'vitest';
import { print } from './print';

test.each([
  [['api | RUN make', 'api | no rule'], 'api: it failed\n'],
  [['base | RUN make', 'base | no rule'], 'api: it failed\n'],
  [['web | COMMIT'], 'api: it failed\n  RUN make\n  no rule\n'],
])('after %j, a failed build prints %j', (recent, expected) => {
  vi.stubEnv('NO_COLOR', '1');
  const write = vi.spyOn(process.stderr, 'write').mockReturnValue(true);
  onTestFinished(() => {
    write.mockRestore();
    process.exitCode = undefined;
  });
  const error = new HashrollError('BUILD_FAILED', 'it failed', { hint: 'RUN make\nno rule' });
  print({ document: {}, text: '', problems: [{ service: 'api', error }] }, { json: false, recent });
  expect(write.mock.calls).toEqual([[expected]]);
});

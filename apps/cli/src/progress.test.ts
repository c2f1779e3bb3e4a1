import { stripVTControlCharacters } from 'node:util';
import { until } from '@hashroll/testkit/daemon';
import { expect, onTestFinished, test, vi } from 'vitest';
import { createProgress } from './progress';

/** `rows()` is what a terminal would show. It wraps, has tab stops, and obeys the codes that erase lines. */
function terminal(size) {
  const shown = [''];
  function write(text) {
    for (const part of text.split('\x1b').flatMap((one, index) => (index ? `\x1b${one}` : one))) {
      if (part.startsWith('\x1b[2K')) shown[shown.length - 1] = '';
      if (part.startsWith('\x1b[1A')) shown.pop();
      for (const char of stripVTControlCharacters(part)) {
        if (char === '\n' || shown.at(-1).length >= stream.columns) shown.push('');
        const blanks = ' '.repeat(8 - (shown.at(-1).length % 8));
        if (char !== '\n') shown[shown.length - 1] += char === '\t' ? blanks : char;
      }
    }
  }
  const stream = { isTTY: true, columns: 30, rows: 10, write, ...size };
  const progress = createProgress(stream, { NO_COLOR: '1' });
  onTestFinished(progress.stop);
  const rows = () => shown.filter(Boolean);
  const showing = (text) => until(text, () => rows().join('').includes(text));
  return { stream, progress, rows, showing };
}

test("a builder's line with tabs leaves nothing behind", async () => {
  const { progress, rows, showing } = terminal();
  progress.output('api', `at\t\t${'x'.repeat(40)}`);
  await showing('xxx');
  progress.stop();
  expect(rows()).toEqual([]);
});

test('lines stay above the picture, which is back before the next frame', async () => {
  vi.useFakeTimers({ toFake: ['setInterval', 'clearInterval'] });
  onTestFinished(() => void vi.useRealTimers());
  const { stream, progress, rows, showing } = terminal();
  progress.panel(({ width }) => ['table', `${width} wide`]);
  vi.advanceTimersByTime(100);
  await showing('29 wide');

  stream.columns = 50;
  progress.output('api migrate', 'one\x1b[2J');
  progress.warn('two', 'CODE');
  await showing('49 wide');
  const lines = ['api migrate | one\\x1b[2J', 'warning: two [CODE]'];
  expect(rows()).toEqual([...lines, 'table', '49 wide']);
  progress.stop();
  expect(rows()).toEqual(lines);
});

test('a terminal without a size gets plain lines', () => {
  const write = vi.fn();
  terminal({ columns: 0, rows: 0, write }).progress.step('api', 'rolling out');
  expect(write.mock.calls).toEqual([['api: rolling out\n']]);
});

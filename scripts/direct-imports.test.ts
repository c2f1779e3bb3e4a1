import { scratch } from '@hashroll/testkit/scratch';
import { expect, test } from 'vitest';
import { importRewriter } from './direct-imports';

const packages = scratch({
  'shop/src/index.ts': [
    "export { type Cart, openCart } from './cart';",
    "export {\n  pay,\n  refund,\n} from './money/pay';",
    "export { ship as send } from './ship';",
  ].join('\n'),
});
const rewrite = importRewriter(packages);

test('each value comes from its own file, and types are dropped', () => {
  expect(rewrite("import {\n  type Cart,\n  openCart,\n  pay as charge,\n} from '@hashroll/shop';")).toBe(
    `import { openCart } from "${packages}/shop/src/cart"; import { pay as charge } from "${packages}/shop/src/money/pay";`,
  );
});

test('a name that the index changes still comes from the index', () => {
  expect(rewrite("import { send } from '@hashroll/shop';")).toBe('import { send } from "@hashroll/shop";');
});

test.each([
  "import { pay } from './pay';",
  "import { pay } from '@hashroll/shop/pay';",
  "const { pay } = await import('@hashroll/shop');",
])('leaves %s', (line) => {
  expect(rewrite(line)).toBe(line);
});

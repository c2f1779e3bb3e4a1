import { type Command, InvalidArgumentError, Option } from 'commander';
import { type Define, examples } from '../../command';
import { repeatable } from '../../project-flags';
import { count, decimal, seconds } from './numbers';

function shares(value: string): number[] {
  const steps = value.split(',').map((step) => step.trim());
  if (steps.every((step) => /^\d+(\.\d+)?%$/.test(step)))
    return steps.map((step) => Number(`${step.slice(0, -1)}e-2`));
  throw new InvalidArgumentError('Use percentages with commas between them, such as 5%,25%,50%.');
}

function withOddsFlags(command: Command, example: string): Command {
  return command
    .optionsGroup("For the odds of a compare gate on your clients' requests:")
    .option('--requests-per-second <n>', 'your traffic, to turn requests into time', decimal)
    .option(
      '--max-error-rate <rate>',
      'what a pass shows the new version to be under (default: 0.05)',
      decimal,
    )
    .option('--false-alarm-rate <rate>', 'how often a good version is rolled back (default: 0.01)', decimal)
    .optionsGroup('Output:')
    .addOption(repeatable('--ignore-warning <code>', 'a warning to leave out'))
    .option('--json', 'print one JSON document')
    .addHelpText('after', examples(example));
}

/** The commands under `plan` that draw a canary or a blue-green rollout. */
export const defineStrategies: Define = (plan, execute) => {
  const load = () => import('./strategy');
  const canary = plan
    .command('canary')
    .description('the steps of a canary, and their odds')
    .requiredOption('--replicas <n>', 'instances', count)
    .requiredOption('--steps <n%,…>', 'rising shares of the traffic', shares)
    .option('--hold-seconds <s>', 'how long each is judged', seconds, 60)
    .addOption(
      new Option(
        '--shares-by <way>',
        'replicas, for Kubernetes with no HTTPRoute (default: weights)',
      ).choices(['weights', 'replicas']),
    );
  withOddsFlags(
    canary,
    'hashroll plan canary --replicas 10 --steps 5%,25%,50% --requests-per-second 20',
  ).action((flags) => execute(async (session) => (await load()).runCanary(flags, session)));

  const blueGreen = plan
    .command('blue-green')
    .description('a blue-green switch, and its odds')
    .requiredOption('--replicas <n>', 'instances', count)
    .option('--keep-seconds <s>', 'how long the old version stands by', seconds, 60);
  withOddsFlags(blueGreen, 'hashroll plan blue-green --replicas 4 --keep-seconds 600').action((flags) =>
    execute(async (session) => (await load()).runBlueGreen(flags, session)),
  );
};

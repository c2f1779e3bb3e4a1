import { readFile } from 'node:fs/promises';
import { git } from './git';
import type { Project } from './open-project';
import type { Variables } from './project-options';

export interface SourceRevision {
  /** The branch or git tag. */
  readonly ref: string | undefined;
  readonly commit: string | undefined;
  /** The ref is a git tag, so it stands for that one commit. */
  readonly tagged?: true | undefined;
  /** The commit that CI's variables name, if another is checked out. */
  readonly notCheckedOut?: string | undefined;
  /** The git tag that CI runs for, if that is on the commit which is not checked out. */
  readonly tagNotCheckedOut?: string | undefined;
}

/** From GitLab's or GitHub's variables, unless git says that another commit is checked out. */
export async function readSourceRevision(cwd: string, env: Variables): Promise<SourceRevision> {
  const ask = (...args: string[]) => git(args, { cwd, env }).catch(() => undefined);
  const announced = announcedRevision(env);
  // The -- keeps a file named HEAD from being ambiguous.
  const [head, fullName] =
    (await ask('rev-parse', 'HEAD', '--symbolic-full-name', 'HEAD', '--'))?.split('\n') ?? [];
  const agrees = !head || !announced.commit || (await isCheckedOut(announced.commit, cwd, env));
  const commit = agrees ? (announced.commit ?? head) : head;
  const notCheckedOut = agrees ? undefined : announced.commit;

  if (agrees && announced.ref) return { ...announced, commit };
  const request = env.CI_MERGE_REQUEST_SOURCE_BRANCH_NAME || env.GITHUB_HEAD_REF;
  if (request && head && head === (await requestHead(env))) return { ref: request, commit, notCheckedOut };
  const branch = /^refs\/heads\/(.+)/.exec(fullName ?? '')?.[1] ?? (await ask('branch', '--show-current'));
  const tag = branch ? undefined : await ask('describe', '--tags', '--exact-match');
  const tagNotCheckedOut =
    notCheckedOut && announced.tagged && tag !== announced.ref ? announced.ref : undefined;
  return { ref: branch || tag, commit, tagged: tag ? true : undefined, notCheckedOut, tagNotCheckedOut };
}

function announcedRevision(env: Variables): SourceRevision {
  const gitlabRef = env.CI_COMMIT_TAG || env.CI_COMMIT_REF_NAME || env.CI_COMMIT_BRANCH;
  // In a pull request GITHUB_REF_NAME is "12/merge", and the branch is GITHUB_HEAD_REF. But under
  // pull_request_target, GITHUB_SHA is a commit of the base branch, with none of the request's code.
  const request = env.GITHUB_EVENT_NAME === 'pull_request_target' ? undefined : env.GITHUB_HEAD_REF;
  const githubRef = request || env.GITHUB_REF_NAME || env.GITHUB_REF?.replace(/^refs\/\w+\//, '');
  const tagged = env.CI_COMMIT_TAG || env.GITHUB_REF?.startsWith('refs/tags/');
  return {
    ref: gitlabRef || githubRef,
    commit: env.CI_COMMIT_SHA || env.GITHUB_SHA || undefined,
    tagged: tagged ? true : undefined,
  };
}

/** Whether the commit is the HEAD of this repository, or of one that has it as a submodule. */
async function isCheckedOut(commit: string, cwd: string, env: Variables): Promise<boolean> {
  const ask = (...args: string[]) => git(['rev-parse', ...args], { cwd, env }).catch(() => undefined);
  if ((await ask('--verify', 'HEAD'))?.startsWith(commit)) return true;
  const outer = await ask('--show-superproject-working-tree');
  return outer ? isCheckedOut(commit, outer, env) : false;
}

/** The last commit of a pull or merge request, which jobs often check out instead of CI's merge commit. */
async function requestHead(env: Variables): Promise<string | undefined> {
  if (env.CI_MERGE_REQUEST_SOURCE_BRANCH_SHA) return env.CI_MERGE_REQUEST_SOURCE_BRANCH_SHA;
  try {
    return JSON.parse(await readFile(env.GITHUB_EVENT_PATH ?? '', 'utf8')).pull_request.head.sha;
  } catch {
    return undefined;
  }
}

/** A folder in the repository that holds the sources. */
export function checkoutOf({ settings, root, services }: Project): string {
  return settings ? root : (services[0]?.inputs.context ?? root);
}

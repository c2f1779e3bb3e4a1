import { readFile } from 'node:fs/promises';
import { resolve } from 'node:path';
import { dotenvReport, readFingerprints } from '@hashroll/adapter-gitlab';
import { HashrollError, messageOf } from '@hashroll/errors';
import { findImage } from '@hashroll/reuse';
import pMap from 'p-map';
import { type ImageAccess, withImages } from '../images/image-access';
import type { EnvironmentOptions } from '../images/placement';
import { type FailedService, toError } from '../services/each-service';
import { openWorkspace, withServices } from '../services/open-project';
import type { ProjectOptions } from '../services/project-options';

interface PipelineImage {
  readonly name: string;
  readonly fingerprint: string;
  readonly digest: string;
  readonly reference: string;
}

export interface PipelineImages {
  /** Left out if any image is missing. */
  readonly dotenv: string | undefined;
  readonly services: readonly (PipelineImage | FailedService)[];
}

const DOTENV_LIMIT = 20;

/** Asks the registry for the images of a child pipeline that has ended, since GitLab passes nothing up from one. */
export async function pipelineImages(
  options: ProjectOptions & EnvironmentOptions & { readonly pipeline: string },
): Promise<PipelineImages> {
  const { cwd, pipeline, concurrency = 4 } = options;
  const text = await readFile(resolve(cwd, pipeline), 'utf8').catch((cause: unknown) => {
    throw new HashrollError('INVALID_PIPELINE', `the child pipeline can't be read: ${messageOf(cause)}`, {
      hint: 'Give this job the artifacts of the job that ran hashroll pipeline gitlab.',
    });
  });
  const fingerprints = readFingerprints(text, pipeline);
  const workspace = await openWorkspace(options);
  const project = withServices(
    workspace,
    workspace.named.length > 0 ? workspace.named : [...fingerprints.keys()],
  );

  if (project.services.length > DOTENV_LIMIT) {
    const message = `by default GitLab takes at most ${DOTENV_LIMIT} variables from a dotenv report; raise its limit, or source the file`;
    project.onEvent?.({ source: 'release', event: { type: 'warning', code: 'DOTENV_LIMIT', message } });
  }

  const services = await withImages(project, options, ({ accessTo }) =>
    pMap(
      project.services,
      ({ name }) =>
        find(name, fingerprints.get(name), accessTo(name)).catch((error) => ({
          name,
          error: toError(error),
        })),
      { concurrency },
    ),
  );
  const found = services.flatMap((service) =>
    'error' in service ? [] : { name: service.name, image: service.reference },
  );
  return { dotenv: found.length === services.length ? dotenvReport(found) : undefined, services };
}

async function find(
  name: string,
  fingerprint: string | undefined,
  access: ImageAccess,
): Promise<PipelineImage> {
  if (fingerprint === undefined)
    throw new HashrollError('INVALID_SERVICE', `${name} is not in that pipeline`);
  const { registry, promoteTo, signal } = access;
  const digest = (await findImage({ ...access, fingerprint }))?.image.digest;
  if (digest && (await registry.resolve(promoteTo, digest, { signal })))
    return { name, fingerprint, digest, reference: `${promoteTo}@${digest}` };
  throw new HashrollError(
    'REFUSED_NO_IMAGE',
    `${promoteTo} has no image for ${fingerprint} that may be used here`,
    {
      hint: 'Run this after the child pipeline has succeeded: its trigger job needs strategy: depend.',
    },
  );
}

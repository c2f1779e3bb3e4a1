import { HashrollError } from '@hashroll/errors';
import { isMap } from 'yaml';
import { checkJoinable } from './join-files';
import { objectCount, type ParsedFile } from './manifest-file';

const KUSTOMIZATION = /(^|[/\\])(kustomization\.ya?ml|Kustomization)$/;

/** Refuses input that kubectl could make no use of, or only of a part. */
export function checkInput(files: readonly ParsedFile[]): void {
  // In a pipe, this means that the command before has failed.
  if (files.every((file) => objectCount(file) === 0)) {
    throw new HashrollError('INVALID_RENDER_INPUT', 'the input holds no manifest', {
      hint: 'Check the command that feeds it, or name the files, without -f.',
    });
  }
  // kubectl would apply the files beside it, without its namespace or its patches.
  const kustomization = files.find(isKustomization);
  if (kustomization) {
    throw new HashrollError(
      'INVALID_RENDER_INPUT',
      `${kustomization.name}: is a kustomization, not a manifest`,
      {
        hint: 'Pipe the output of kustomize build into: hashroll render --env ENV',
      },
    );
  }
  checkJoinable(files);
}

/** Flux has a Kustomization that is a manifest, and often has the same file name. */
function isKustomization({ name, documents }: ParsedFile): boolean {
  const top = documents.find(({ contents }) => isMap(contents));
  const apiVersion = top?.get('apiVersion');
  return apiVersion ? String(apiVersion).startsWith('kustomize.config.k8s.io/') : KUSTOMIZATION.test(name);
}

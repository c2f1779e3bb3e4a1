import { printable } from './printable';

/** A malformed digest stays whole, so that an error about it shows what is wrong. */
export function shortImage(image: string): string {
  return image.replace(/(sha\d+:[0-9a-f]{12})(?:[0-9a-f]{52}|[0-9a-f]{116})\b/g, '$1');
}

/**
 * Formats one of our own lines for people. It shortens digests, and drops the "http" before a gate's URL, as
 * in "http https://shop.example.com". Results and `--json` keep both.
 */
export function readable(line: string): string {
  return printable(shortImage(line).replace(/\bhttp (?=https?:\/\/)/g, ''));
}

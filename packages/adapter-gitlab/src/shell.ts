/** A command whose words all stay text. */
export function command(...words: string[]): string {
  return words.map(quote).join(' ');
}

/** A build script that only prints a message and exits. */
export function messageScript(message: string, exitCode: number): string {
  // The message may name files, and with control characters a name could rewrite or fold the job's log.
  const text = message.trim().replace(/(?![\t\n])\p{Cc}/gu, '\uFFFD');
  return `#!/bin/sh\n${command('printf', '%s\\n', text)}\nexit ${exitCode}\n`;
}

function quote(word: string): string {
  if (/^[\w@%+=:,./-]+$/.test(word)) return word;
  // GitLab reads `$[[` as the start of an input, before any shell sees the quotes.
  return `'${word.replaceAll("'", `'"'"'`).replaceAll('$[[', () => "$''[[")}'`;
}

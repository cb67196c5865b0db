import { runProcess, runScript, scratchDir, startProcess, startScript } from '@pkg/harness';
import { RENDERERS } from './support';

export const ENTRY = new URL('../dist/index.js', import.meta.url);

/** A program with an open `writer`, whose trouble it prints, and a few things to log. */
export function program(body, options = {}) {
  const logDir = options.logDir ?? scratchDir();
  const source = `
    import { SummaryWriter } from '${ENTRY}';
    const logDir = ${JSON.stringify(logDir)};
    const onError = (error) => console.log('trouble', error.code, error.message);
    const writer = new SummaryWriter({ logDir, ...${JSON.stringify(options)}, ${body.includes('// default onError') ? '' : 'onError'} });
    const picture = { data: new Uint8Array(300 * 300 * 3).map((_, i) => Math.imul(i, i) >>> 7), shape: [300, 300, 3] };
    const render = (name, step, data) => writer.render('drawn', { module: '${RENDERERS}', export: name, data }, step);
    const outcome = (name, promise) => promise.then(() => console.log(name, 'ok'), (error) => console.log(name, error.code));
    const told = () => new Promise((resolve) => process.stdin.once('data', resolve));
    ${body}`;
  const stdio = ['pipe', 'pipe', 'pipe'];
  return {
    logDir,
    run: () => runScript(source),
    start: () => startScript(source, { stdio }),
    runWithDescriptors: (count) =>
      runProcess('prlimit', [
        `--nofile=${count}`,
        process.execPath,
        '--input-type=module',
        '-e',
        source,
      ]),
    /** Starts it with a limit on file size, which fails writes part-way as a full disk does. */
    startLimited: (bytes) =>
      startProcess(
        'prlimit',
        [`--fsize=${bytes}:unlimited`, process.execPath, '--input-type=module', '-e', source],
        { stdio },
      ),
  };
}

/** The first two words of each line. */
export const headlines = (stdout) =>
  stdout
    .trim()
    .split('\n')
    .map((line) => line.split(' ').slice(0, 2).join(' '));

// Runs a module the way Jest's ESM mode does: in a context of its own, with a copy of `process`.
import { readFileSync } from 'node:fs';
import { createContext, SourceTextModule, SyntheticModule } from 'node:vm';

const copy = Object.assign(Object.create(process), { on() {}, once() {}, emit() {} });
const context = createContext({
  process: copy,
  Buffer,
  URL,
  console,
  performance,
  structuredClone,
});
const modules = new Map();

/** The package's own files are loaded into the context, and all others are lent to it. */
async function load(url) {
  if (url.includes('/summary-writer/dist/'))
    return compile(url, readFileSync(new URL(url), 'utf8'));
  const exports = url === 'node:process' ? { default: copy } : await import(url);
  const module = new SyntheticModule(
    Object.keys(exports),
    () => {
      for (const [name, value] of Object.entries(exports)) module.setExport(name, value);
    },
    { context },
  );
  return module;
}

function compile(url, source) {
  const initializeImportMeta = (meta) => Object.assign(meta, { url });
  return new SourceTextModule(source, { context, identifier: url, initializeImportMeta });
}

const main = compile(import.meta.url, process.argv[2]);
await main.link((specifier, { identifier }) => {
  const url = specifier.startsWith('.') ? new URL(specifier, identifier).href : specifier;
  if (!modules.has(url)) modules.set(url, load(url));
  return modules.get(url);
});
await main.evaluate();

import { homedir } from 'node:os';
import { join, resolve } from 'node:path';
import { SidelogError } from '@pkg/shared/errors';
import type { LoadedBackend, LoadSettings } from '../backend.js';
import { takeCard } from '../cuda/card.js';
import { toolkitFlags } from '../cuda/toolkit.js';
import { setXlaFlags, usersXlaFlag, type XlaFlags } from '../cuda/xla-flags.js';
import { sharedCardWarning } from '../local-rank.js';
import { findPlugin, targetOf, toolkitDirsFor } from './plugin.js';

const DETERMINISTIC = 'xla_gpu_deterministic_ops';

/** The plugin that this process has opened, and the flags that it read then. */
let opened: { plugin: string; flags: XlaFlags } | undefined;

/** Finds a PJRT plugin, sets the variables that it reads, and starts the XLA backend on it. */
export async function loadXla(
  settings: LoadSettings,
  { allowCpu }: { allowCpu: boolean },
): Promise<LoadedBackend> {
  const plugin = (process.env.SIDELOG_XLA_PLUGIN ? undefined : opened?.plugin) ?? findPlugin();
  if (!plugin) throw new SidelogError('ERR_BACKEND_UNAVAILABLE', 'no XLA plugin is installed');
  const onlyCpu = new SidelogError('ERR_NO_GPU', `the plugin ${plugin} runs on the CPU`);
  const target = targetOf(plugin);
  // A CPU plugin is not even opened, because it may clash with the libtensorflow loaded next.
  if (target === 'cpu' && !allowCpu) throw onlyCpu;

  const flags = flagsFor(plugin, settings);
  const card = takeCard();
  // Failures arrive as errors; the rest of XLA's log is noise unless asked for.
  process.env.TF_CPP_MIN_LOG_LEVEL ??= '3';
  const { startXla } = await import('./start.js');
  setXlaFlags(flags);
  const { platform, kind } = await startXla(
    {
      plugin,
      // Otherwise the CUDA plugin takes three quarters of the card's memory at once.
      clientOptions: target === 'cuda' ? { preallocate: false } : {},
      tf32: settings.tf32,
      cacheDir:
        settings.cacheDir === false ? false : resolve(settings.cacheDir ?? defaultCacheDir()),
      log: settings.log,
    },
    settings.registerDevice,
  ).catch((error) => {
    // The libtensorflow that may be loaded next reads the same variable.
    setXlaFlags(opened?.flags ?? {});
    throw error;
  });
  opened = { plugin, flags };

  if (platform === 'cpu' || platform === 'unknown') {
    if (!allowCpu) throw onlyCpu;
    return { backend: 'xla', device: 'cpu', detail: plugin };
  }
  const { label, warning } =
    platform === 'cuda'
      ? card
      : { label: platform, warning: sharedCardWarning('Cards are chosen by rank only on CUDA') };
  return { backend: 'xla', device: 'gpu', detail: label ? `${kind}, ${label}` : kind, warning };
}

function flagsFor(plugin: string, { deterministic }: LoadSettings): XlaFlags {
  if (opened === undefined) {
    return {
      ...(targetOf(plugin) === 'cuda' && toolkitFlags(toolkitDirsFor(plugin))),
      // Otherwise a ReLU or a clip on the CPU turns NaN into a number, which hides a diverged run.
      ...(targetOf(plugin) === 'cpu' && { xla_cpu_enable_fast_min_max: 'false' }),
      ...(deterministic && { [DETERMINISTIC]: 'true' }),
    };
  }
  if (deterministic && (opened.flags[DETERMINISTIC] ?? usersXlaFlag(DETERMINISTIC)) !== 'true') {
    throw new SidelogError(
      'ERR_INVALID_OPTION',
      'XLA has already started without the option deterministic; give it to the first call',
    );
  }
  return opened.flags;
}

function defaultCacheDir(): string {
  const { SIDELOG_XLA_CACHE, XDG_CACHE_HOME, LOCALAPPDATA } = process.env;
  if (SIDELOG_XLA_CACHE) return SIDELOG_XLA_CACHE;
  const inHome = process.platform === 'darwin' ? 'Library/Caches' : '.cache';
  return join(XDG_CACHE_HOME || LOCALAPPDATA || join(homedir(), inHome), 'sidelog/xla');
}

import { copyFileSync } from 'node:fs';
import { join } from 'node:path';
import { messageOf, SidelogError } from '@pkg/shared/errors';
import { runStep } from './run-step.js';

/** Where in the native package its addon lies. 8 is the newest Node-API that it is built for. */
export const ADDON_DIR = 'lib/napi-v8';

/** Runs the installer of the native package in `packageDir`, which downloads libtensorflow. */
export function runOwnInstaller(packageDir: string): void {
  const isWindows = process.platform === 'win32';
  // The name of the prebuilt addon has no processor in it, so an Arm machine would get x64's.
  const env = process.arch === 'x64' ? {} : { npm_config_build_from_source: 'true' };
  try {
    runStep("Running the package's own installer", 'npm', ['run', 'install'], {
      cwd: packageDir,
      env,
    });
  } catch (error) {
    // This is what the installer prints when it has the library but cannot get the addon.
    if (!messageOf(error).includes('node-pre-gyp')) throw error;
    const tools = isWindows
      ? 'Python, and Visual Studio with "Desktop development with C++"'
      : 'Python, make and a C++ compiler';
    throw new SidelogError(
      'ERR_SETUP_FAILED',
      `${messageOf(error)}\nBuilding the addon needs ${tools}.`,
    );
  }
  if (isWindows) {
    // Windows looks for the library beside the addon, but the installer puts it in a folder named
    // after the running Node's version of Node-API.
    const library = 'tensorflow.dll';
    copyFileSync(join(packageDir, 'deps/lib', library), join(packageDir, ADDON_DIR, library));
  }
}

import { join } from 'node:path';
import { SETUP_DIR } from '../native/location.js';

/**
 * Where `tfjs-trainer setup` puts what XLA needs: the wheels, and koffi (under `node_modules`) if
 * the project has none. It lies beside the native backend's folder, which a reinstall replaces.
 */
export const SETUP_XLA_DIR: string = `${SETUP_DIR}-xla`;

/** The folder that `setup` gives to `pip install --target`. */
export const WHEELS_DIR: string = join(SETUP_XLA_DIR, 'wheels');

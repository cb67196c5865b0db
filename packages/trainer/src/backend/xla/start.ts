import { SidelogError } from '@pkg/shared/errors';
import type { RegisterDevice, Registered } from '../device.js';
import { type DeviceSettings, XlaDevice } from './device.js';
import { SETUP_XLA_DIR } from './location.js';
import type { DeviceInfo, ThreadData } from './protocol.js';

export type { DeviceInfo };

/** What {@link startXla} needs. */
export type XlaSettings = DeviceSettings & Pick<ThreadData, 'plugin' | 'clientOptions'>;

interface Started {
  readonly device: XlaDevice;
  readonly backend: Registered;
  readonly info: DeviceInfo;
  /** What the plugin read as it loaded, and will not read again. */
  readonly fixed: string;
}

let started: Promise<Started> | undefined;

/** Opens the plugin, once for the process, and registers the backend `xla`. */
export async function startXla(
  { plugin, clientOptions, ...settings }: XlaSettings,
  register: RegisterDevice,
): Promise<DeviceInfo> {
  const fixed = `${plugin} with XLA_FLAGS="${process.env.XLA_FLAGS ?? ''}"`;
  started ??= open(
    new XlaDevice({ plugin, clientOptions, fallbackDir: SETUP_XLA_DIR }, settings),
    fixed,
    register,
  );
  const { device, backend, info, ...first } = await started.catch((error) => {
    started = undefined;
    throw error;
  });
  if (first.fixed !== fixed) {
    throw new SidelogError(
      'ERR_BACKEND_UNAVAILABLE',
      `this process has already loaded ${first.fixed}, and cannot change to ${fixed}`,
    );
  }
  if (settings.tf32 !== device.settings.tf32) backend.forgetPrograms();
  device.settings = settings;
  return info;
}

async function open(device: XlaDevice, fixed: string, register: RegisterDevice): Promise<Started> {
  const info = await device.opened();
  const backend = await register('xla', device, (line) => device.settings.log(line));
  return { device, backend, info, fixed };
}

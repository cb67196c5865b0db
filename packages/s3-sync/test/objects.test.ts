import { hasConda } from '@pkg/harness';
import { openObjects } from '@pkg/s3-sync/internal';
import { describe, expect, it } from 'vitest';
import { isPut, setUp, useMinio } from './support.js';

describe.runIf(hasConda())('replacing a small object', () => {
  const server = useMinio();

  it.each([false, true])(
    'yields to a rival that wrote before a retry (it existed: %s)',
    async (existed) => {
      const run = await setUp(server.minio);
      const objects = await openObjects(run.url, { endpoint: run.endpoint });
      if (existed) await run.putObject('a', 'older');
      const version = (await objects.read('a'))?.version;
      run.proxy.faults = async (request) => {
        if (!isPut(request)) return undefined;
        run.proxy.faults = undefined;
        await run.putObject('a', 'rival');
        return 503;
      };
      expect(await objects.replace('a', 'yours', version)).toBe(false);
      expect(await objects.read('a')).toMatchObject({ text: 'rival' });
      await objects.close();
    },
  );
});

import { randomBytes } from 'node:crypto';
import { appendFileSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { hasConda, ROOT_DIR, runProcess, scratchDir, serversBin } from '@pkg/harness';
import { list, pull, push } from '@pkg/s3-sync';
import { describe, expect, it } from 'vitest';
import { digests, MIB, setUp, useMinio, writeTree } from './support.js';

const ASSUME_ROLE = `
import boto3, json, os, sys
sts = boto3.client("sts", endpoint_url=os.environ["AWS_ENDPOINT_URL"])
role = sts.assume_role(RoleArn="arn:aws:iam::0:role/mirror", RoleSessionName="test", Policy=sys.argv[1])
keys = role["Credentials"]
print(json.dumps({"accessKeyId": keys["AccessKeyId"], "secretAccessKey": keys["SecretAccessKey"], "sessionToken": keys["SessionToken"]}))`;

describe.runIf(hasConda())('the IAM policy in the manual', () => {
  const server = useMinio();

  it('allows all that a mirror does, and nothing outside its prefix', async () => {
    const run = await setUp(server.minio);
    const manual = readFileSync(join(ROOT_DIR, 'docs/s3.md'), 'utf8');
    const policy = manual
      .split('```json')[1]
      .split('```')[0]
      .replaceAll('BUCKET', run.bucket)
      .replaceAll('PREFIX', 'run');
    const { stdout } = await runProcess(join(serversBin(), 'python'), ['-c', ASSUME_ROLE, policy]);
    const credentials = JSON.parse(stdout);

    await push(writeTree(scratchDir(), { notes: 'old' }), run.url, { credentials });
    writeTree(run.dir, { notes: 'new', 'a.log': '1', big: randomBytes(9 * MIB), pruned: '1' });
    const mirror = await run.openMirror({ credentials });
    await mirror.sync();
    appendFileSync(join(run.dir, 'a.log'), '2');
    rmSync(join(run.dir, 'pruned'));
    await mirror.sync('pruned');
    await mirror.close();
    const copy = scratchDir();
    await pull(run.url, copy, { credentials });
    expect(digests(copy)).toEqual(digests(run.dir));
    await expect(list(`${run.url}-other`, { credentials })).rejects.toThrow('need s3:ListBucket');
  });
});

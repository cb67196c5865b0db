import { rm } from 'node:fs/promises';
import { basename, join } from 'node:path';
import { list, pull } from '@pkg/s3-sync';
import { codeOf, messageOf, SidelogError } from '@pkg/shared/errors';
import { isEventFileName } from '@pkg/shared/event-files';
import { printable } from '@pkg/shared/text';
import { folderNames } from '../folder.js';
import {
  FOLDER,
  type Lineage,
  MANIFEST,
  newestFirst,
  type Place,
  type Snapshot,
} from '../format.js';
import { readCheckpoint } from './files.js';

/** What a run finds in its place before it starts. */
interface Survey {
  /** The names that a new checkpoint must not take. */
  taken: string[];
  /** The paths of the files in S3, other than checkpoints'. */
  others: string[];
  /** What the user should be warned of. */
  warnings: string[];
  found?: { name: string; snapshot: Snapshot; lineage: Lineage };
}

/** Looks for earlier checkpoints, and under `resume` fetches and reads the newest whole one. */
export async function survey(place: Place, resume: boolean): Promise<Survey> {
  const { workDir, s3Dir } = place;
  const { intervalMs: _, deadlineMs: __, ...connection } = place.s3Options ?? {};
  const entries = await folderNames(workDir);
  const local = newestFirst(entries);
  const paths = (s3Dir ? await list(s3Dir, connection) : []).map(({ path }) => path);
  const others = paths.filter((path) => !path.startsWith(`${FOLDER}/`));
  const stored = paths.map((path) => path.split('/')).filter(([folder]) => folder === FOLDER);
  // An upload that was cut short has no manifest. It is no checkpoint, but its name is taken.
  const remote = newestFirst(
    stored.filter(([, , file]) => file === MANIFEST).map(([, name]) => name),
  );
  const taken = newestFirst([...local, ...stored.map(([, name]) => name)]);
  const warnings: string[] = [];
  if (!resume) {
    if (local.length + remote.length === 0) return { taken, others, warnings };
    throw new SidelogError(
      'ERR_ALREADY_USED',
      `${printable(local.length > 0 ? workDir : String(s3Dir))} holds the checkpoints of a run. Set resume to go on with it, or choose another place`,
    );
  }

  const fetch = async (include: (path: string) => boolean): Promise<void> => {
    if (s3Dir) await pull(s3Dir, workDir, { ...connection, include });
  };
  const fetchCheckpoint = async (name: string): Promise<void> => {
    if (remote.includes(name)) await fetch((path) => path.startsWith(`${FOLDER}/${name}/`));
  };
  const read = async (name: string): Promise<Survey['found'] | string> => {
    try {
      return { name, ...(await readCheckpoint(join(workDir, FOLDER, name))) };
    } catch (error) {
      if (codeOf(error) === 'ERR_CHECKPOINT_VERSION') throw error;
      return `The checkpoint ${join(workDir, FOLDER, name)} is damaged (${messageOf(error)})`;
    }
  };

  for (const draft of entries.filter((name) => /^iter-.*\.tmp$/.test(name))) {
    await rm(join(workDir, FOLDER, draft), { recursive: true });
  }
  // With the earlier events on disk, the new file sorts after them and the curve is whole here too.
  await fetch((path) => isEventFileName(basename(path)));
  for (const name of newestFirst([...local, ...remote])) {
    // A fetch that fails throws: being unable to reach a checkpoint is no reason to pass it over.
    if (!local.includes(name)) await fetchCheckpoint(name);
    let found = await read(name);
    if (typeof found === 'string' && local.includes(name)) {
      // An earlier fetch may have been cut short. This one fills gaps, and overwrites nothing.
      await fetchCheckpoint(name).catch((error) => warnings.push(messageOf(error)));
      found = await read(name);
    }
    if (typeof found === 'string') warnings.push(found);
    else {
      const best = found?.lineage.best;
      if (best && !local.includes(best)) await fetchCheckpoint(best);
      return { taken, others, warnings, found };
    }
  }
  if (warnings.length === 0) return { taken, others, warnings };
  throw new SidelogError(
    'ERR_DAMAGED_CHECKPOINT',
    printable(
      `No checkpoint can be resumed. ${warnings.join('. ')}. To start afresh, choose another place`,
    ),
  );
}

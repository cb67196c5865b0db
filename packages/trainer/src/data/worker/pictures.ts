// The module that `imageFolder` gives to its loader.
import { readFileSync } from 'node:fs';
import { messageOf } from '@pkg/shared/errors';
import type { Samples } from '../samples.js';
import { decodePlain } from './decode-plain.js';
import { decodeInChildProcess } from './decoder-process.js';
import { type Finishing, finisher } from './finish.js';
import { drawCrop, type Framing } from './framing.js';

/** The pictures of a folder, and what to make of them. */
export interface PictureSet {
  /** The UTF-8 bytes of all paths, joined, and the offset at which each path ends. */
  readonly pathBytes: SharedArrayBuffer;
  readonly pathEnds: Uint32Array;
  readonly labels: Int32Array;
  /** Shared by the workers: the checksum of each file that has been found plain. */
  readonly plainChecksums: Uint32Array;
  readonly framing: Framing;
  readonly finishing: Finishing;
  /** Whether each worker runs sharp in a child process. */
  readonly forksDecoder: boolean;
}

/** sharp is loaded for the first picture that needs it. */
let loadingSharp: Promise<typeof import('./decode-any.js')> | undefined;

export default function openPictures(set: PictureSet): Samples {
  const { pathEnds, labels, framing } = set;
  const pathBytes = Buffer.from(set.pathBytes);
  const finish = finisher(framing, set.finishing);
  const shape = [framing.height, framing.width, 3];
  return {
    length: labels.length,
    async sample(index) {
      const path = pathBytes.toString('utf8', pathEnds[index - 1] ?? 0, pathEnds[index]);
      try {
        const data = finish(await decode(readFileSync(path), index, set));
        return { x: { data, shape }, y: labels[index] };
      } catch (cause) {
        throw new Error(`cannot read ${path}: ${messageOf(cause).split('\n')[0]}`, { cause });
      }
    },
  };
}

async function decode(
  file: Buffer,
  index: number,
  { framing, forksDecoder, plainChecksums }: PictureSet,
): Promise<Uint8Array> {
  const job = { file, framing, crop: drawCrop(framing) };
  const plain = await decodePlain(job, plainChecksums.subarray(index));
  if (plain) return plain;
  if (forksDecoder) return decodeInChildProcess(job);
  loadingSharp ??= import('./decode-any.js');
  return (await loadingSharp).decodeAny(job);
}

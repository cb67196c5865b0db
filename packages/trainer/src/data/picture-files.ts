// Finds the classes and pictures in a folder, and skips the clutter around them.
import { readdir, realpath, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { messageOf, SidelogError } from '@pkg/shared/errors';
import { describe, printable } from '@pkg/shared/text';

const PICTURE = /\.(jpe?g|jpe|jfif|png|webp|gif|tiff?|avif|bmp|p[bgpn]m)$/i;
/** These are refused, since skipping them would silently train on only a part of the data. */
const UNREADABLE_PICTURE = /\.(heic|heif|jxl|jp2)$/i;
/** What operating systems, archivers and NAS devices leave in folders. */
const CLUTTER = /^(\.|__MACOSX$|@eaDir$|\$RECYCLE\.BIN$)/i;

/** A folder's pictures. */
export interface Listing {
  classes: string[];
  paths: string[];
  /** The class number of each path. */
  labels: number[];
}

interface Entry {
  name: string;
  path: string;
  isFolder: boolean;
}

/** @param given The classes to number by. The default is the names of the folders in `root`. */
export async function listPictures(root: string, given?: readonly string[]): Promise<Listing> {
  const folders = (await entriesOf(root)).filter(({ isFolder }) => isFolder);
  const classes = [...(given ?? folders.map(({ name }) => name))];
  const listing: Listing = { classes, paths: [], labels: [] };
  for (const { name, path } of folders) {
    const pictures = await picturesIn(path, [await realpath(root)]);
    const label = numberOf(name, classes);
    if (label < 0 && pictures.length > 0) {
      throw refuse(`the folder ${describe(path)} is not one of the classes ${describe(classes)}`);
    }
    for (const picture of pictures) {
      listing.paths.push(picture);
      listing.labels.push(label);
    }
  }
  if (listing.paths.length > 0) return listing;
  throw refuse(
    `found no picture in ${describe(root)}; it needs a folder for each class, such as cat/1.jpg`,
  );
}

/** Whether two names mean the same class, ignoring letter case and Unicode normalisation. */
export function isSameClass(a: string, b: string): boolean {
  return a.normalize().toLowerCase() === b.normalize().toLowerCase();
}

function numberOf(name: string, classes: string[]): number {
  const exact = classes.indexOf(name);
  return exact >= 0 ? exact : classes.findIndex((each) => isSameClass(each, name));
}

/** @param ancestors The real paths of the folders above, to which a link must not lead back. */
async function picturesIn(folder: string, ancestors: string[]): Promise<string[]> {
  const real = await realpath(folder);
  if (ancestors.includes(real)) return [];
  const found: (string | string[])[] = [];
  for (const { name, path, isFolder } of await entriesOf(folder)) {
    if (isFolder) found.push(await picturesIn(path, [...ancestors, real]));
    else if (PICTURE.test(name)) found.push(path);
    else if (UNREADABLE_PICTURE.test(name)) {
      throw refuse(
        `${describe(path)} is in a format that sharp does not read; convert it to PNG or JPEG`,
      );
    }
  }
  return found.flat();
}

/**
 * A folder's entries, in the same order on every machine: by UTF-16 code unit, after composing
 * accents, which macOS stores decomposed.
 */
async function entriesOf(folder: string): Promise<Entry[]> {
  const found = await readdir(folder, { withFileTypes: true }).catch((cause) => {
    throw refuse(`cannot read the folder: ${printable(messageOf(cause))}`);
  });
  const entries: Entry[] = [];
  for (const entry of found) {
    if (CLUTTER.test(entry.name)) continue;
    const path = join(folder, entry.name);
    // A broken link counts as a file, so that it is named if it should have been a picture.
    const target = entry.isSymbolicLink() ? await stat(path).catch(() => entry) : entry;
    entries.push({ name: entry.name.normalize(), path, isFolder: target.isDirectory() });
  }
  return entries.sort((a, b) => (a.name < b.name ? -1 : Number(a.name > b.name)));
}

function refuse(fault: string): SidelogError {
  return new SidelogError('ERR_INVALID_DATA', `imageFolder: ${fault}`);
}

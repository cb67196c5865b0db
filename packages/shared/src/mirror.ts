// The contract between the writer, which hosts a mirror in a worker thread, and whatever
// implements one. Neither side imports the other.

/** Names a mirror as plain data, so that it can cross threads. `s3Mirror()` makes one. */
export interface MirrorSpec {
  /** The URL of a {@link MirrorModule}. Only the mirror's worker thread loads it. */
  readonly module: string;
  /** Passed to {@link MirrorModule.openMirror}. It must survive structured cloning. */
  readonly options: unknown;
}

/** What a mirror's module exports. */
export interface MirrorModule {
  /** Starts to mirror a directory tree, on the mirror's own schedule, until it is closed. */
  openMirror(context: MirrorContext): Mirror;
}

/** What the host gives a mirror. */
export interface MirrorContext {
  /** The absolute path of the tree to mirror. The mirror learns what changed by reading it. */
  readonly directory: string;
  /** The spec's options. */
  readonly options: unknown;
  /** Reports errors from background work, once for each new cause. */
  readonly onError: (error: Error) => void;
}

/** The arguments of {@link Mirror.sync}. */
export interface SyncRequest {
  /**
   * Files or folders, relative to the directory and with `/` between names, that the caller has
   * deleted locally. Their copies are removed, in this order, once the uploads are done. A removal
   * that fails is tried again by later syncs. Event files are never removed.
   */
  readonly remove?: readonly string[];
  /**
   * Syncs only this folder, such as a sub-run that has ended. The default is the whole tree, `.`.
   */
  readonly folder?: string;
}

/** A running mirror. Its calls may overlap, and each settles within a deadline of its own. */
export interface Mirror {
  /** Resolves once all that the directory held at the call is in the mirror. */
  sync(request: SyncRequest): Promise<void>;
  /**
   * Syncs one last time and stops, whether or not that worked.
   * `exiting` means that the process is blocked on its way out, so the deadline is short.
   */
  close(request: { readonly exiting: boolean }): Promise<void>;
}

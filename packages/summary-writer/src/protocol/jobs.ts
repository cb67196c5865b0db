// A job is one call other than a scalar: checked by the caller, not yet encoded.

/** The typed arrays that hold JavaScript numbers. */
export type Numbers =
  | Float32Array
  | Float64Array
  | Int8Array
  | Int16Array
  | Int32Array
  | Uint8Array
  | Uint8ClampedArray
  | Uint16Array
  | Uint32Array;

/** Numbers in row-major order. */
export interface NdArray {
  data: Numbers;
  shape: number[];
  /** Whether the source had an integer type, which decides the scale of pixels and samples. */
  integral: boolean;
}

/** A rectangle to draw on a picture. */
export interface Box {
  /** `[y1, x1, y2, x2]` in pixels. */
  box: readonly number[];
  /** Shown on the box's top edge. */
  caption?: string;
  /** `[r, g, b]` from 0 to 255, or any whole number, which always gets the same colour. */
  color?: number | readonly number[];
}

/** One or more equally sized images as numbers. */
export interface RawImages {
  /** Shaped [count, height, width, channels], whatever order the data is in. */
  pixels: NdArray;
  channelsFirst: boolean;
  range?: readonly [number, number];
}

/** An image that came as a file's bytes. */
export interface EncodedImage {
  file: Uint8Array;
  format: 'png' | 'jpeg';
  height: number;
  width: number;
}

export interface Drawing {
  source: RawImages | EncodedImage;
  /** With a list, even an empty one, a small image is enlarged. */
  boxes?: Box[];
}

export interface Arrangement {
  grid: boolean;
  columns?: number;
}

/** One operation of a graph, such as a layer. */
export interface GraphNode {
  /** Unique in the graph. Slashes group nodes into boxes that fold. */
  name: string;
  /** The kind of operation, such as `Conv2D`. */
  op: string;
  /** The nodes that feed this one. `name:1` is a node's second output. */
  inputs?: readonly string[];
  /** One shape for each output; `null` or −1 is a size that is not known. */
  outputShapes?: readonly (readonly (number | null)[])[];
  /** Shown when the node is selected. */
  attributes?: Readonly<Record<string, unknown>>;
}

/** A chart of the Custom Scalars dashboard. */
export type Chart =
  | {
      title: string;
      /** The curves to draw together: exact tags, or patterns that match from a tag's start. */
      tags: readonly (string | RegExp)[];
    }
  | {
      title: string;
      /** The tags of a curve and of the edges of a band around it. */
      margin: { value: string; lower: string; upper: string };
    };

/** A group of charts in the Custom Scalars dashboard. */
export interface ChartCategory {
  title: string;
  charts: readonly Chart[];
  /** Whether the group starts folded. */
  closed?: boolean;
}

export type HParamValue = number | string | boolean;

/** What each kind of job carries. */
export interface Contents {
  text: { cells: string[]; shape: number[] };
  image: { drawings: Drawing[]; arrangement: Arrangement };
  video: { frames: Drawing[]; fps: number };
  render: { module: string; export: string; data: unknown; arrangement: Arrangement };
  histogram: { values: Numbers; buckets: number };
  audio: { samples: NdArray; channelsFirst: boolean; sampleRate: number };
  prCurve: {
    labels: Numbers;
    predictions: Numbers;
    weights?: Numbers;
    missed: number;
    thresholds: number;
  };
  mesh: { vertices: NdArray; faces?: NdArray; colors?: NdArray; config: string };
  embedding: { vectors: NdArray; header?: string[]; labels?: string[][]; sprite?: Drawing[] };
  hparams: { values: [string, HParamValue][] };
  outcome: { status: 'success' | 'failure' };
  graph: { nodes: GraphNode[] };
  layout: { categories: ChartCategory[] };
}

export type JobKind = keyof Contents;

/** The metadata that every logged value has. */
export interface JobMetadata {
  tag: string;
  step: number;
  /** Seconds since the Unix epoch. */
  wallTime: number;
  description?: string;
}

export type Job<Kind extends JobKind = JobKind> = {
  [K in Kind]: JobMetadata & { kind: K; content: Contents[K] };
}[Kind];

/** An embedding whose files are in place, and which the projector's config must now list. */
export interface ProjectorEntry {
  name: string;
  shape: number[];
  /** Paths relative to the run directory. */
  vectorsPath: string;
  labelsPath?: string;
  sprite?: { path: string; width: number; height: number };
}

/** The result of encoding a job. */
export interface Encoded {
  record?: Uint8Array<ArrayBuffer>;
  projectorEntry?: ProjectorEntry;
}

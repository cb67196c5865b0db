export type {
  ConnectionOptions,
  MirrorOptions,
  Progress,
  PullOptions,
  PushOptions,
  TransferOptions,
  TransferSummary,
} from './caller/options.js';
export { s3Mirror } from './caller/s3-mirror.js';
export { type ListedFile, list, pull, push } from './caller/transfers.js';

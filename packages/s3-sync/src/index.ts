export type {
  ConnectionOptions,
  ListedFile,
  MirrorOptions,
  Progress,
  PullOptions,
  PushOptions,
  TransferOptions,
  TransferSummary,
} from './caller/options.js';
export { s3Mirror } from './caller/s3-mirror.js';
export { list, pull, push } from './caller/transfers.js';

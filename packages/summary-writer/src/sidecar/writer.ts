import type { WriterSettings } from '../protocol/messages.js';
import type { Report } from './event-file.js';
import type { RunLog } from './run-log.js';

/** An open writer, as the sidecar knows it. */
export interface Writer {
  settings: WriterSettings;
  run: RunLog;
  report: Report;
  /** The numbers of its scalar tags. */
  series: number[];
}

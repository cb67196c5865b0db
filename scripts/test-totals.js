// Adds up the reports that each workspace's test run left behind.
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';

const directory = join(import.meta.dirname, '../.cache/reports');
const reports = readdirSync(directory).map((name) =>
  JSON.parse(readFileSync(join(directory, name), 'utf8')),
);
const total = (key) => reports.reduce((sum, report) => sum + report[key], 0);

console.log(
  `${total('numPassedTests')} passed, ${total('numFailedTests')} failed, ${total('numPendingTests')} skipped`,
);

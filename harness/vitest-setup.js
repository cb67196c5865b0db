// Loading the harness confines the AWS settings to loopback, before any test file starts a client.
import './dist/index.js';
import fc from 'fast-check';
import { afterAll } from 'vitest';
import { cleanUp } from './dist/clean-up.js';

fc.configureGlobal({ seed: 20270102 });
afterAll(cleanUp);

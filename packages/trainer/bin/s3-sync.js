#!/usr/bin/env node
import '../dist/cli/s3-sync.js';

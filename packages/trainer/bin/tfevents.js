#!/usr/bin/env node
import '../dist/cli/tfevents.js';

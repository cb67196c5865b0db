import { sweep } from '../test/corrections/op-sweep';
import './quick-compiles.js';

sweep('xla', { cacheDir: false }, 40);

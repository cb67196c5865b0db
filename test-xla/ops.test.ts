import { sweep } from '../test/corrections/op-sweep';

sweep('xla', { cacheDir: false }, 40);

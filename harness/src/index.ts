export {
  type Finished,
  runNode,
  runProcess,
  runScript,
  type Started,
  startProcess,
  startScript,
} from './child.js';
export {
  CACHE_DIR,
  condaEnvironment,
  hasConda,
  metricsBin,
  ROOT_DIR,
  serversBin,
} from './conda.js';
export { cpuXlaEnv } from './cpu-xla.js';
export { type Fault, FaultProxy, type SeenRequest } from './fault-proxy.js';
export { CREDENTIALS, pointAwsAt } from './loopback.js';
export { Minio } from './minio.js';
export { scratchDir } from './scratch.js';
export { TensorBoard } from './tensorboard.js';
export { waitFor } from './wait.js';

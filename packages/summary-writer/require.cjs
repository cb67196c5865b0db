// The entry point for loaders that cannot `require()` an ES module, such as Jest's default mode.
// Node itself never comes here: it follows the export condition `module-sync` to dist/index.js.
const { runInThisContext } = require('node:vm');

// Jest replaces `process` and `node:module` in its sandbox. The main context has Node's own.
const { createRequire } = runInThisContext('process').getBuiltinModule('node:module');

module.exports = createRequire(__filename)('./dist/index.js');

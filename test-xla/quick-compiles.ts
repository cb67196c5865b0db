// Import this in a file that compiles hundreds of tiny programs and runs each once. XLA rewrites
// and fuses them as usual, but LLVM does not tune their machine code, which would take far longer
// than running them.
process.env.XLA_FLAGS = `${process.env.XLA_FLAGS ?? ''} --xla_backend_optimization_level=0`;

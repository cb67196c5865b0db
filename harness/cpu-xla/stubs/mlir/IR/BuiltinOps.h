// conda-forge's package lacks MLIR's headers. XLA's only name this class in calls that we never make.
#pragma once

namespace mlir {
class ModuleOp {
  void* operation_;
};
}  // namespace mlir

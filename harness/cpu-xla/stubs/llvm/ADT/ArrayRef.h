// conda-forge's package lacks LLVM's headers. This stands in for a type that XLA's headers name.
#pragma once

#include "absl/types/span.h"
#include "llvm/ADT/SmallVector.h"

namespace llvm {
template <typename Element>
using ArrayRef = absl::Span<const Element>;
}  // namespace llvm

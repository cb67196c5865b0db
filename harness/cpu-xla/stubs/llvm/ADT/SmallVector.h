// conda-forge's package lacks LLVM's headers. This stands in for a type that XLA's headers name.
#pragma once

#include <vector>

namespace llvm {
template <typename Element, unsigned kInlineSize = 0>
using SmallVector = std::vector<Element>;
}  // namespace llvm

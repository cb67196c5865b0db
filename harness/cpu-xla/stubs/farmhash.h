// conda-forge's package lacks FarmHash's header. XLA's inline functions need these declared.
#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>

namespace util {
typedef std::pair<uint64_t, uint64_t> uint128_t;
uint32_t Fingerprint32(const char* bytes, size_t size);
uint64_t Fingerprint64(const char* bytes, size_t size);
uint128_t Fingerprint128(const char* bytes, size_t size);
uint64_t Uint128Low64(uint128_t value);
uint64_t Uint128High64(uint128_t value);
}  // namespace util

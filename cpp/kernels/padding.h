#pragma once

#include "core/integer.h"
#include "kernels/simd.h"

namespace emery::EMERY_ISA {

// A stride for rows of this length that is an odd number of cache lines, so that consecutive rows
// fall into different cache sets.
template <class T>
constexpr int64_t padded_stride(int64_t length) {
  return (divide_up(length, kCacheLine<T>) | 1) * kCacheLine<T>;
}

}  // namespace emery::EMERY_ISA

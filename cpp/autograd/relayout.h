#pragma once

#include "core/tensor.h"
#include "core/turns.h"

namespace emery {

// Call before giving a tensor other memory or another layout. An op reads both more than once,
// and keeps plain pointers, so one that another thread has begun on this tensor must finish first.
inline void begin_relayout(const Tensor& tensor) {
  // Python, the caller's handle and the leaf's node hold it without reading its elements.
  if (tensor->reference_count() > (tensor->accumulator ? 3 : 2)) wait_for_tensor_calls();
}

}  // namespace emery

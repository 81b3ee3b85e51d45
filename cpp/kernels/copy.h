#pragma once

#include "core/dtype.h"
#include "kernels/elementwise.h"

namespace emery {

// A matrix anywhere in memory. Strides count bytes.
struct Block {
  char* data;
  int64_t row_stride, column_stride;
};

// Copies elements of one size between blocks that do not overlap.
using MoveBlock = void (*)(const Block& target, const Block& source, int64_t rows, int64_t columns);

struct CopyKernels {
  MoveBlock (*mover)(int64_t item_size);
  // Row i of the target, whose columns are contiguous, receives `bytes` from sources[i].
  void (*collect_rows)(const Block& target, const char* const* sources, int64_t rows,
                       int64_t bytes);
  ElementLoop (*converter)(DType from, DType to);
};

#ifdef EMERY_ISA
namespace EMERY_ISA {
// For other kernels.
template <>
const CopyKernels& table<CopyKernels>();
}  // namespace EMERY_ISA
#endif

}  // namespace emery

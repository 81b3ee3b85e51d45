#pragma once

// The indexing engine: one description of "these elements of that tensor" serves reads, writes
// and, since each is the other's derivative, their gradients.

#include "core/tensor.h"

namespace emery {

// Element p of the selection is the source's element whose coordinate is p[d] on the axis
// walked[d], and indices[i][p] on the axis indexed[i]. The index tensors broadcast to `shape`.
struct Selection {
  const char* op;
  Dims shape;
  Dims walked;  // -1 where only the indices change.
  Dims indexed;
  bool allows_negative;
  ErrorKind out_of_range;
};

// The last two record no history, and let NaN win.
enum class Write { kAssign, kAdd, kMaximum, kMinimum };

// Fails unless every element of the contiguous int64 `index` lies on an axis of this size.
void check_bounds(const char* op, ErrorKind kind, const Tensor& index, int axis, int64_t size,
                  bool allows_negative);

Tensor take(const Tensor& source, const Selection& selection, Tensors indices);

// `values` has the target's dtype and broadcasts to the selection. Among repeated indices, the
// last assignment wins. Nothing is written if an index is out of range. Returns `target`.
Tensor put_(const Tensor& target, const Selection& selection, Tensors indices, const Tensor& values,
            Write write);

}  // namespace emery

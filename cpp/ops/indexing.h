#pragma once

#include "ops/strided/selection.h"

namespace emery {

// One entry between the brackets of x[...].
struct Subscript {
  enum Kind { kInteger, kSlice, kNewAxis, kEllipsis, kArray } kind;
  int64_t start = 0, stop = 0,
          step = 1;  // An integer is in `start`. Slice ends are not yet clipped.
  Tensor array;      // Integers, or a mask.
};

Tensor get_item(const Tensor& input, std::span<const Subscript> subscripts);
Tensor set_item(const Tensor& target, std::span<const Subscript> subscripts, const Operand& value,
                Write write = Write::kAssign);

void check_index_type(const char* op, const Tensor& index);

Tensor index_select(const Tensor& input, int64_t dim, const Tensor& index);
Tensor index_write_(const Tensor& target, int64_t dim, const Tensor& index, const Operand& source,
                    Write write);
Tensor gather(const Tensor& input, int64_t dim, const Tensor& index);
Tensor scatter_(const Tensor& target, int64_t dim, const Tensor& index, const Operand& source,
                Write write);

}  // namespace emery

#pragma once

#include <cstdint>

#include "kernels/dispatch.h"

namespace emery {

// Strides count elements. They may be zero in an input, and are never negative.
template <class T>
struct MatrixRef {
  T* data;
  int64_t row_stride, column_stride;
};

// c = a b + bias, or c += a b + bias, where a is m x k and b is k x n.
// c has a column stride of 1 and overlaps no input.
template <class T>
struct Gemm {
  int64_t m, n, k;
  MatrixRef<const T> a, b;
  T* c;
  int64_t c_row_stride;
  const T* bias = nullptr;  // n values, added to every row.
  bool accumulate = false;
};

// Where one product of a batch starts, in elements from the first one's pointers.
struct GemmOffsets {
  int64_t a, b, c;
};

template <class T>
struct GemmKernels {
  void (*gemm)(const Gemm<T>& product);
  void (*gemm_batch)(const Gemm<T>& product, const GemmOffsets* offsets, int64_t count);
};

#ifdef EMERY_ISA
namespace EMERY_ISA {
// For other kernels. Inside a parallel_for body it stays on its thread.
template <class T>
void gemm(const Gemm<T>& product);
}  // namespace EMERY_ISA
#endif

}  // namespace emery

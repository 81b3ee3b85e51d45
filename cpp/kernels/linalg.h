#pragma once

// Dense factorisations of one matrix. Every matrix is contiguous and stored by rows, and results do
// not depend on the thread count.

#include <cstdint>

#include "kernels/dispatch.h"

namespace emery {

template <class T>
struct SystemKernels {
  // Overwrites a (n x n) by L and U, with the ones on L's diagonal left out. Step i exchanges rows
  // i and pivots[i]. A singular matrix gets a zero on U's diagonal. Returns the power of two that
  // U is too large by, which is 1 unless a is near underflow.
  T (*lu)(T* a, int64_t n, int64_t* pivots);
  // Overwrites b (n x columns) by the solution of a x = b, given the results of `lu`.
  void (*solve)(const T* lu, int64_t n, const int64_t* pivots, T lift, T* b, int64_t columns);
  // Overwrites a by the upper triangular U for which U' U = a, reading only a's upper triangle.
  // False if a is not positive definite.
  bool (*cholesky)(T* a, int64_t n);
};

template <class T>
struct OrthogonalKernels {
  // The `count` rows of a become R', and the first `wanted` columns of Q become the rows of q,
  // unless that is null.
  void (*qr)(T* a, int64_t count, int64_t length, T* q, int64_t wanted);
};

}  // namespace emery

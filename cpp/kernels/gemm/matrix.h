#pragma once

// Views and copies of strided matrices.

#include "core/integer.h"
#include "kernels/gemm.h"
#include "kernels/padding.h"
#include "kernels/transpose.h"

namespace emery::EMERY_ISA::matmul {

template <class T>
inline MatrixRef<T> from(MatrixRef<T> matrix, int64_t row, int64_t column) {
  matrix.data += row * matrix.row_stride + column * matrix.column_stride;
  return matrix;
}

template <class T>
inline MatrixRef<T> transposed(MatrixRef<T> matrix) {
  return {matrix.data, matrix.column_stride, matrix.row_stride};
}

// The product for at most `rows` x `columns` elements of c, starting at (i, j).
template <class T>
inline Gemm<T> block_of(Gemm<T> p, int64_t i, int64_t rows, int64_t j, int64_t columns) {
  p.m = min(rows, p.m - i);
  p.n = min(columns, p.n - j);
  p.a = from(p.a, i, 0);
  p.b = from(p.b, 0, j);
  p.c += i * p.c_row_stride + j;
  if (p.bias) p.bias += j;
  return p;
}

// The product for at most `depth` terms starting at k, given that the earlier terms are in c.
template <class T>
inline Gemm<T> terms_of(Gemm<T> p, int64_t k, int64_t depth) {
  p.k = min(depth, p.k - k);
  p.a = from(p.a, 0, k);
  p.b = from(p.b, k, 0);
  if (k > 0) {
    p.bias = nullptr;
    p.accumulate = true;
  }
  return p;
}

// The size, a multiple of `unit`, that cuts `total` into nearly equal blocks of about `limit` or
// less.
inline int64_t even_block(int64_t total, int64_t limit, int64_t unit) {
  return round_up(total <= limit ? total : divide_up(total, divide_up(total, limit)), unit);
}

// The rows for the next tile. The last two share evenly, since a very low one waits on its own
// sums.
inline int64_t next_height(int64_t rows_left, int64_t highest) {
  return rows_left <= highest ? rows_left : min(highest, (rows_left + 1) / 2);
}

template <class T>
void copy_matrix(MatrixRef<const T> source, int64_t rows, int64_t columns, T* target,
                 int64_t target_stride) {
  constexpr int kSide = kLanes<T>;
  if (source.column_stride == 1 && columns >= kSide) {
    for (int64_t i = 0; i < rows; ++i) {
      __builtin_memcpy(target + i * target_stride, from(source, i, 0).data, columns * sizeof(T));
    }
  } else if (source.row_stride == 1 && min(rows, columns) >= kSide / 2) {
    transpose_matrix(source.data, source.column_stride, target, target_stride, columns, rows);
  } else if (columns >= rows) {
    for (int64_t i = 0; i < rows; ++i) {
      for (int64_t j = 0; j < columns; ++j)
        target[i * target_stride + j] = *from(source, i, j).data;
    }
  } else {
    for (int64_t j = 0; j < columns; ++j) {
      for (int64_t i = 0; i < rows; ++i) target[i * target_stride + j] = *from(source, i, j).data;
    }
  }
}

// About what copy_matrix takes for a source whose rows are not contiguous.
template <class T>
inline double copy_cycles(int64_t row_stride, int64_t rows, int64_t columns) {
  const bool in_registers = row_stride == 1 && min(rows, columns) >= kLanes<T>;
  return (in_registers ? 4.0 / kLanes<T> : 1.25) * rows * columns;
}

}  // namespace emery::EMERY_ISA::matmul

#pragma once

#include <cstdint>

#include "kernels/dispatch.h"

namespace emery {

// A matrix with a row for each sample: dense and row-major, or in compressed sparse rows.
struct Design {
  int64_t rows, columns;
  const float* singles;  // Exactly one of these two is set; `doubles` if the matrix is sparse.
  const double* doubles;
  const int32_t* indices;  // The column of each stored value, with no repeats within a row.
  const int64_t* starts;   // Where each row starts, and the last one ends. Null if dense.

  [[gnu::always_inline]] int64_t stored() const { return starts ? starts[rows] : rows * columns; }
  // Whether it is sparse, and a product repays laying the outputs side by side for each column.
  [[gnu::always_inline]] bool interleaves(int64_t outputs) const {
    return starts && outputs > 2 && stored() > 4 * columns;
  }
};

// Weighted sums down the columns, apart for each group of rows. The matrices are groups x columns.
struct ColumnSums {
  const double* weights;
  const int64_t* labels;  // Each row's group; null for a single one.
  int64_t groups;
  const double* centres;  // Subtracted from dense rows first.
  const double* targets;  // Null, or one for each row of a dense design without labels.
  // The sums of the values, of their squares and, if there are targets, of their products with
  // those.
  double* sums;
};

// All arithmetic is in double precision.
struct DesignKernels {
  double (*dot)(const Design& x, int64_t row, const double* vector);
  double (*squared_norm)(const Design& x, int64_t row);
  // vector += factor * x[row].
  void (*add)(const Design& x, int64_t row, double factor, double* vector);
  void (*prefetch)(const Design& x, int64_t row);
  void (*sum_columns)(const Design& x, const ColumnSums& task);
  // result[i, g] = the sum over j of scales[g, j] * (x[i, j] - centres[g, j])^2.
  void (*scaled_distances)(const Design& x, int64_t groups, const double* centres,
                           const double* scales, double* result);
};

#ifdef EMERY_ISA
namespace EMERY_ISA {
// For other kernels.
template <>
const DesignKernels& table<DesignKernels>();
}  // namespace EMERY_ISA
#endif

}  // namespace emery

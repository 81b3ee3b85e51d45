#include "kernels/projection.h"

#include "kernels/gemm.h"
#include "kernels/gemm/matrix.h"
#include "kernels/row_shards.h"
#include "kernels/sparse_rows.h"

namespace emery::EMERY_ISA {
namespace {

// A centred block takes half of a 512 KB level 2 cache, and has enough rows to repay the packing
// of the factor.
constexpr int64_t kBlockBytes = 256 << 10, kLeastHeight = 120, kMostHeight = 960;

// Each item owns some rows of the result, and centres the blocks of x that they need one by one.
template <class T>
void project_dense(const Design& x, const T* values, const Projection& task) {
  const T *centre = static_cast<const T*>(task.centre),
          *factor = static_cast<const T*>(task.factor);
  T* result = static_cast<T*>(task.result);
  const bool turned = task.transposed;
  const int64_t k = task.width, m = turned ? x.columns : x.rows,
                terms = turned ? x.rows : x.columns;
  const auto matrix = [&](const T* data, int64_t stride) {
    return turned ? MatrixRef<const T>{data, 1, stride} : MatrixRef<const T>{data, stride, 1};
  };
  if (!centre) return gemm<T>({m, k, terms, matrix(values, x.columns), {factor, k, 1}, result, k});

  constexpr int64_t kValues = kBlockBytes / sizeof(T);
  const int64_t depth = divide_up(terms, divide_up(terms, kValues / kLeastHeight));
  const int64_t height = min(min(m, kMostHeight), kValues / depth / kLeastHeight * kLeastHeight);
  const double cycles = 1.0 * height * terms * (1 + 0.5 * k / kLanes<T>);
  parallel_for(divide_up(m, height), cycles, [&](int64_t begin, int64_t end) {
    const Scratch<T> block(height * depth);
    for (int64_t i = begin * height; i < end * height; i += height) {
      for (int64_t t = 0; t < terms; t += depth) {
        const int64_t outer = min(height, m - i), inner = min(depth, terms - t);
        const int64_t top = turned ? t : i, rows = turned ? inner : outer;
        const int64_t left = turned ? i : t, columns = turned ? outer : inner;
        for (int64_t r = 0; r < rows; ++r) {
          const T* source = values + (top + r) * x.columns + left;
          T* target = &block[r * columns];
#pragma omp simd
          for (int64_t j = 0; j < columns; ++j) target[j] = source[j] - centre[left + j];
        }
        gemm<T>({outer,
                 k,
                 inner,
                 matrix(block.data(), columns),
                 {factor + t * k, k, 1},
                 result + i * k,
                 k,
                 nullptr,
                 t > 0});
      }
    }
  });
}

// Rows differ widely in length, so the threads divide the stored values, plus one for each row.
void project_sparse(const Design& x, const double* factor, int64_t width, double* result) {
  const auto row_at = [&](int64_t position) {
    int64_t low = 0;
    for (int64_t high = x.rows; low < high;) {
      const int64_t middle = (low + high) / 2;
      if (x.starts[middle] + middle < position) {
        low = middle + 1;
      } else {
        high = middle;
      }
    }
    return low;
  };
  parallel_for(x.stored() + x.rows, 3 + 0.5 * width, [&](int64_t begin, int64_t end) {
    for (int64_t row = row_at(begin), stop = row_at(end); row < stop; ++row) {
      multiply_sparse_row(x, row, factor, width, result + row * width);
    }
  });
}

void project(const Design& x, const Projection& task) {
  if (!x.starts) {
    return with_dense_row(x, 0, [&](const auto* values) { project_dense(x, values, task); });
  }
  project_sparse(x, static_cast<const double*>(task.factor), task.width,
                 static_cast<double*>(task.result));
}

}  // namespace

EMERY_EXPORT(ProjectionKernels, {project})

}  // namespace emery::EMERY_ISA

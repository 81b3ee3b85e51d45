#include "core/parallel.h"
#include "core/scratch.h"
#include "kernels/linalg.h"
#include "kernels/linalg/blocks.h"
#include "kernels/transpose.h"

namespace emery::EMERY_ISA {
namespace linalg {
namespace {

template <class T>
MatrixRef<const T> corner(MatrixRef<const T> matrix, int64_t row, int64_t column) {
  matrix.data += row * matrix.row_stride + column * matrix.column_stride;
  return matrix;
}

// Substitution in a strip of `Vectors` vectors. A single one may have only `lanes` lanes.
template <int Vectors, class T>
EMERY_INLINE void substitute(const Triangle<T>& triangle, int64_t n, Rows<T> b, int lanes) {
  Vec<T> solved[kLeaf][Vectors];
  for (int64_t step = 0; step < n; ++step) {
    const int64_t i = triangle.is_lower ? step : n - 1 - step;
    Vec<T> row[Vectors];
    for (int v = 0; v < Vectors; ++v)
      row[v] = Vectors == 1 ? load_first(b[i], lanes) : load(b[i] + v * kLanes<T>);
    for (int64_t earlier = 0; earlier < step; ++earlier) {
      const T factor =
          *corner(triangle.elements, i, triangle.is_lower ? earlier : n - 1 - earlier).data;
      for (int v = 0; v < Vectors; ++v) row[v] -= factor * solved[earlier][v];
    }
    for (int v = 0; v < Vectors; ++v) {
      solved[step][v] =
          triangle.has_unit_diagonal ? row[v] : row[v] / *corner(triangle.elements, i, i).data;
    }
  }
  // Stored last, since a load that overlaps a short store would wait for it.
  for (int64_t step = 0; step < n; ++step) {
    T* const row = b[triangle.is_lower ? step : n - 1 - step];
    for (int v = 0; v < Vectors; ++v)
      store_first(row + v * kLanes<T>, solved[step][v], Vectors == 1 ? lanes : kLanes<T>);
  }
}

template <class T>
void solve_by_halves(const Triangle<T>& triangle, int64_t n, Rows<T> b, int64_t columns) {
  if (n <= kLeaf) {
    int64_t j = 0;
    for (; j + 4 * kLanes<T> <= columns; j += 4 * kLanes<T>)
      substitute<4>(triangle, n, b.from(0, j), 0);
    for (; j < columns; j += kLanes<T>)
      substitute<1>(triangle, n, b.from(0, j), min<int64_t>(kLanes<T>, columns - j));
    return;
  }
  const int64_t half = half_of(n), starts[] = {0, half}, sizes[] = {half, n - half};
  const auto solve_part = [&](int part) {
    Triangle<T> own = triangle;
    own.elements = corner(triangle.elements, starts[part], starts[part]);
    solve_by_halves(own, sizes[part], b.from(starts[part], 0), columns);
  };
  const int second = triangle.is_lower, first = 1 - second;
  solve_part(first);
  subtract_product(b.from(starts[second], 0),
                   corner(triangle.elements, starts[second], starts[first]),
                   b.from(starts[first], 0), sizes[second], columns, sizes[first]);
  solve_part(second);
}

// Eliminates in `count` columns from `first`, on a transposed copy in which they are contiguous.
template <class T>
void lu_of_leaf(Rows<T> a, int64_t n, int64_t first, int64_t count, int64_t* pivots) {
  const int64_t height = n - first;
  const Scratch<T> memory(count * height);
  const Rows<T> columns{memory.data(), height};
  transpose_matrix(a[first] + first, a.stride, columns.data, height, height, count);
  for (int64_t j = 0; j < count; ++j) {
    T* const column = columns[j];
    const T largest = largest_size(column + j, height - j);
    int64_t best = j;
    while (std::abs(column[best]) < largest) ++best;
    pivots[first + j] = first + best;
    if (best != j) {
      for (int64_t k = 0; k < count; ++k) swap_elements(columns[k] + j, columns[k] + best, 1);
      if (count < n) swap_elements(a[first + j], a[first + best], n);
    }
    const T pivot = column[j];
    if (pivot == 0) continue;
#pragma omp simd
    for (int64_t i = j + 1; i < height; ++i) column[i] /= pivot;
    for (int64_t k = j + 1; k < count; ++k)
      subtract_scaled(columns[k] + j + 1, columns[k][j], column + j + 1, height - j - 1);
  }
  transpose_matrix(columns.data, height, a[first] + first, a.stride, count, height);
}

template <class T>
void lu_of_columns(Rows<T> a, int64_t n, int64_t first, int64_t count, int64_t* pivots) {
  if (count <= kLeaf) return lu_of_leaf(a, n, first, count, pivots);
  const int64_t half = half_of(count), middle = first + half;
  lu_of_columns(a, n, first, half, pivots);
  solve_triangle<T>({a.from(first, first).plain(), true, true}, half, a.from(first, middle),
                    count - half);
  subtract_product(a.from(middle, middle), a.from(middle, first).plain(), a.from(first, middle),
                   n - middle, count - half, half);
  lu_of_columns(a, n, middle, count - half, pivots);
}

// Matrix products flush denormals, which matters to elements within a precision of underflow. If
// all are, even when divided by `divisor`, this multiplies them by an even power of two. Returns
// the factor.
template <class T>
T lift_from_underflow(T* elements, int64_t count, T divisor = 1) {
  constexpr T kEpsilon = std::numeric_limits<T>::epsilon(), kLift = 1 / (kEpsilon * kEpsilon);
  constexpr T kLeastSafe = 128 * std::numeric_limits<T>::min() / kEpsilon;
  if (largest_size(elements, count) >= kLeastSafe * divisor) return 1;
  multiply(elements, count, kLift);
  return kLift;
}

template <class T>
T lu(T* a, int64_t n, int64_t* pivots) {
  const T lift = lift_from_underflow(a, n * n);
  lu_of_columns<T>({a, n}, n, 0, n, pivots);
  return lift;
}

template <class T>
void solve(const T* lu, int64_t n, const int64_t* pivots, T lift, T* b, int64_t columns) {
  const Rows<T> rows{b, columns};
  T largest_pivot = 1;
  for (int64_t i = 0; i < n; ++i) {
    if (pivots[i] != i) swap_elements(rows[i], rows[pivots[i]], columns);
    const T pivot = std::abs(lu[i * (n + 1)]);
    if (pivot < math::kInfinity<T>) largest_pivot = max(largest_pivot, pivot);
  }
  const T correction = lift / lift_from_underflow(b, n * columns, largest_pivot);
  solve_triangle<T>({{lu, n, 1}, true, true}, n, rows, columns);
  solve_triangle<T>({{lu, n, 1}, false, false}, n, rows, columns);
  if (correction != 1) multiply(b, n * columns, correction);
}

template <class T>
bool cholesky_by_halves(Rows<T> a, int64_t n) {
  if (n <= kLeaf) {
    for (int64_t i = 0; i < n; ++i) {
      for (int64_t j = i; j < n; ++j) {
        T rest = a[i][j];
        for (int64_t k = 0; k < i; ++k) rest -= a[k][i] * a[k][j];
        if (j == i && !(rest > 0)) return false;
        a[i][j] = j == i ? std::sqrt(rest) : rest / a[i][i];
      }
    }
    return true;
  }
  const int64_t half = half_of(n), rest = n - half;
  if (!cholesky_by_halves(a, half)) return false;
  const Rows<T> side = a.from(0, half);
  solve_triangle<T>({a.transposed(), true, false}, half, side, rest);
  // Bands of rows, each from the diagonal on, leave out most of the unread triangle.
  constexpr int64_t kBand = 12 * kLeaf;
  for (int64_t top = 0; top < rest; top += kBand) {
    subtract_product(a.from(half + top, half + top), side.from(0, top).transposed(),
                     side.from(0, top), min(kBand, rest - top), rest - top, half);
  }
  return cholesky_by_halves(a.from(half, half), rest);
}

template <class T>
bool cholesky(T* a, int64_t n) {
  const auto clear_lower = [=] {
    for (int64_t i = 1; i < n; ++i) __builtin_memset(a + i * n, 0, i * sizeof(T));
  };
  clear_lower();  // What is not read must not decide the scale.
  const T lift = lift_from_underflow(a, n * n);
  if (!cholesky_by_halves<T>({a, n}, n)) return false;
  clear_lower();
  if (lift != 1) multiply(a, n * n, 1 / std::sqrt(lift));
  return true;
}

template <class T>
constexpr SystemKernels<T> kSystems{lu<T>, solve<T>, cholesky<T>};

}  // namespace

template <class T>
void subtract_product(Rows<T> c, MatrixRef<const T> a, Rows<T> b, int64_t m, int64_t n, int64_t k) {
  // The product can only be added, so its smaller factor is negated first.
  const bool negates_a = m < n, by_column = negates_a && a.column_stride != 1;
  const MatrixRef<const T> source = negates_a ? a : b.plain();
  const int64_t lines = negates_a && !by_column ? m : k, length = !negates_a  ? n
                                                                  : by_column ? m
                                                                              : k;
  const Scratch<T> memory(lines * length);
  const Rows<T> negated{memory.data(), length};
  for (int64_t i = 0; i < lines; ++i) {
    const T* const line = source.data + i * (by_column ? source.column_stride : source.row_stride);
#pragma omp simd
    for (int64_t j = 0; j < length; ++j) negated[i][j] = -line[j];
  }
  const MatrixRef<const T> factor = by_column ? negated.transposed() : negated.plain();
  gemm<T>({m, n, k, negates_a ? factor : a, negates_a ? b.plain() : factor, c.data, c.stride,
           nullptr, true});
}

template <class T>
void solve_triangle(Triangle<T> triangle, int64_t n, Rows<T> b, int64_t columns) {
  // Columns are independent. A strip of them is wide enough for fast products, and stays in cache.
  constexpr int64_t kStrip = 128;
  const int64_t strips = (columns + kStrip - 1) / kStrip;
  parallel_for(strips, min(kStrip, columns) * n * (n + 8.0) / (2 * kLanes<T>),
               [&](int64_t begin, int64_t end) {
                 for (int64_t first = begin * kStrip; first < end * kStrip; first += kStrip)
                   solve_by_halves(triangle, n, b.from(0, first), min(kStrip, columns - first));
               });
}

#define EMERY_INSTANTIATE(T)                                                                       \
  template void subtract_product(Rows<T>, MatrixRef<const T>, Rows<T>, int64_t, int64_t, int64_t); \
  template void solve_triangle(Triangle<T>, int64_t, Rows<T>, int64_t);
EMERY_INSTANTIATE(float)
EMERY_INSTANTIATE(double)
#undef EMERY_INSTANTIATE

}  // namespace linalg

EMERY_EXPORT_REAL(SystemKernels, linalg::kSystems)

}  // namespace emery::EMERY_ISA

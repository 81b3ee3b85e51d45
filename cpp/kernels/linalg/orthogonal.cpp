#include "kernels/linalg.h"
#include "kernels/linalg/reflectors.h"
#include "kernels/linalg/rotations.h"

namespace emery::EMERY_ISA {
namespace linalg {
namespace {

// Reflects `rows` rows into a lower triangle, and fills in the reflectors that do it.
template <class T>
void triangularise(Rows<T> a, int64_t rows, Reflectors<T> reflectors) {
  for (int64_t first = 0; first < reflectors.count;) {
    const int64_t left = reflectors.count - first;
    const int64_t size =
        rows <= kLeaf ? 1
                      : min(left, rows > 2 * Reflectors<T>::kBlock ? Reflectors<T>::kBlock : kLeaf);
    const Reflectors<T> block = reflectors.part(first, size);
    if (size == 1) {
      a[first][first] = make_reflector(a[first] + first, block.vectors.data, block.length);
      __builtin_memset(a[first] + first + 1, 0, (block.length - 1) * sizeof(T));
    } else {
      triangularise(a.from(first, first), size, block);
    }
    block.apply(block.kFirstToLast, a.from(first + size, first), rows - first - size);
    first += size;
  }
}

template <class T>
void multiply(T* a, int64_t count, T factor) {
#pragma omp simd
  for (int64_t i = 0; i < count; ++i) a[i] *= factor;
}

// Divides by a power of two that brings the largest element near 1, and returns it. Squares then
// cannot overflow, and matrix products, which flush denormals, lose nothing that matters.
template <class T>
T normalise(T* a, int64_t count) {
  const T largest = max(largest_size(a, count), std::numeric_limits<T>::min());
  const T scale = math::from_bits<T>(math::to_bits(largest) & math::to_bits(math::kInfinity<T>));
  multiply(a, count, 1 / scale);
  return scale;
}

// For normalised elements.
template <class T>
bool are_finite(const T* a, int64_t count) {
  return dot(a, a, count) < math::kInfinity<T>;
}

// Zeroed room for reflectors.
template <class T>
struct HeldReflectors : Reflectors<T> {
  HeldReflectors(int64_t count, int64_t length)
      : Reflectors<T>{{nullptr, length}, count, length}, memory(count * length) {
    this->vectors.data = memory.data();
    __builtin_memset(memory.data(), 0, count * length * sizeof(T));
  }
  const Scratch<T> memory;
};

template <class T>
void qr(T* a, int64_t count, int64_t length, T* q, int64_t wanted) {
  const HeldReflectors<T> reflectors(min(count, length), length);
  const T scale = normalise(a, count * length);
  triangularise<T>({a, length}, count, reflectors);
  for (int64_t i = 0; i < count; ++i) multiply(a + i * length, min(i + 1, length), scale);
  if (!q) return;
  set_identity(q, wanted, length);
  // A block leaves alone the unit vectors before its first element.
  for (int64_t end = reflectors.count; end > 0; end -= reflectors.kBlock) {
    const int64_t first = max<int64_t>(end - reflectors.kBlock, 0);
    reflectors.part(first, end - first)
        .apply(reflectors.kLastToFirst, Rows<T>{q, length}.from(first, first), wanted - first);
  }
}

// Sorts by selection, which moves each vector once.
template <class T>
void sort_with_vectors(T* values, int64_t n, bool descending, T* vectors, T* others = nullptr) {
  for (int64_t i = 0; i < n; ++i) {
    int64_t best = i;
    for (int64_t j = i + 1; j < n; ++j)
      best = (descending ? values[j] > values[best] : values[j] < values[best]) ? j : best;
    if (best == i) continue;
    swap_elements(values + i, values + best, 1);
    if (vectors) swap_elements(vectors + i * n, vectors + best * n, n);
    if (others) swap_elements(others + i * n, others + best * n, n);
  }
}

// Reflecting the rows and the columns of a symmetric matrix by v takes v w' + w v' from it, where w
// comes from its product with v. One pass over the rows does that, and finds the next product.
template <class T>
void tridiagonalise(Rows<T> a, int64_t n, Rows<T> reflectors, double* d, double* e) {
  const Scratch<T> memory(3 * n);
  __builtin_memset(memory.data(), 0, 3 * n * sizeof(T));
  const T* v = memory.data();
  for (int64_t i = 0; i < n; ++i) {
    const T* const w = memory.data() + (1 + i % 2) * n;
    const auto update = [=](int64_t row, int64_t first) {
      T* const x = a[i + row] + i;
      const T of_w = v[row], of_v = w[row];
#pragma omp simd
      for (int64_t j = first; j < n - i; ++j) x[j] -= of_w * w[j] + of_v * v[j];
    };
    update(0, 0);
    d[i] = a[i][i];
    const int64_t rest = n - 1 - i;
    if (rest == 0) break;
    T *const next_v = reflectors[i] + i, *const next_w = memory.data() + (2 - i % 2) * n;
    e[i] = make_reflector(a[i] + i + 1, next_v, rest);
    parallel_for(rest, 40 + 3.0 * rest / kLanes<T>, [=](int64_t begin, int64_t end) {
      for (int64_t row = begin; row < end; ++row) {
        update(row + 1, 1);
        next_w[row] = dot(a[i + 1 + row] + i + 1, next_v, rest);
      }
    });
    subtract_scaled(next_w, dot(next_v, next_w, rest) / 2, next_v, rest);
    v = next_v;
  }
}

template <class T>
bool eigh(T* matrix, int64_t n, T* values, T* vectors) {
  const Rows<T> a{matrix, n};
  for (int64_t i = 0; i < n; ++i) {
    for (int64_t j = 0; j < i; ++j) a[i][j] = a[j][i];
  }
  const T scale = normalise(matrix, n * n);
  if (!are_finite(matrix, n * n)) return false;

  const HeldReflectors<T> reflectors(n - 1, n - 1);
  const Scratch<double> memory(2 * n);
  double *const d = memory.data(), *const e = d + n;
  tridiagonalise(a, n, reflectors.vectors, d, e);

  RotatedRows<T> rotated(vectors, n);
  if (!diagonalise_symmetric(d, e, n, rotated)) return false;
  for (int64_t i = 0; i < n; ++i) values[i] = static_cast<T>(d[i] * scale);
  if (vectors) {
    rotated.finish();
    reflectors.apply(reflectors.kLastToFirst, {vectors + 1, n}, n);
  }
  sort_with_vectors(values, n, false, vectors);
  return true;
}

// sum = weights' rows. Threads take bands of rows, as in the passes before and after.
template <class T>
void combine_rows(const T* weights, Rows<T> rows, int64_t count, int64_t length, T* sum) {
  const int64_t bands = count < 8 * kLeaf ? 1 : 8;
  const Scratch<T> memory(bands * length);
  const Rows<T> sums{memory.data(), length};
  parallel_for(bands, 1.5 * count / bands * length / kLanes<T>, [=](int64_t begin, int64_t end) {
    for (int64_t band = begin; band < end; ++band) {
      const int64_t first = count * band / bands, size = count * (band + 1) / bands - first;
      gemm<T>({1,
               length,
               size,
               {weights + first, size, 1},
               rows.from(first, 0).plain(),
               band ? sums[band] : sum,
               length});
    }
  });
  for (int64_t band = 1; band < bands; ++band) subtract_scaled(sum, T{-1}, sums[band], length);
}

// Reflects a column onto the diagonal d, and then a row onto the line e above it, in turn.
template <class T>
void bidiagonalise(Rows<T> a, int64_t n, Rows<T> of_columns, Rows<T> of_rows, double* d,
                   double* e) {
  const Scratch<T> memory(2 * n);
  T *const column = memory.data(), *const w = column + n;
  for (int64_t row = 0; row < n; ++row) column[row] = a[row][0];
  for (int64_t i = 0; i < n; ++i) {
    const int64_t rest = n - 1 - i;
    T* const u = of_columns[i] + i;
    d[i] = make_reflector(column, u, rest + 1);
    if (rest == 0) break;
    const Rows<T> rows = a.from(i, i + 1);
    combine_rows(u, rows, rest + 1, rest, w);
    subtract_scaled(rows[0], u[0], w, rest);
    T* const v = of_rows[i] + i;
    e[i] = make_reflector(rows[0], v, rest);
    parallel_for(rest, 40 + 4.0 * rest / kLanes<T>, [=](int64_t begin, int64_t end) {
      for (int64_t row = begin; row < end; ++row) {
        T* const x = rows[row + 1];
        subtract_scaled(x, u[row + 1], w, rest);
        subtract_scaled(x, dot(x, v, rest), v, rest);
        column[row] = x[0];
      }
    });
  }
}

template <class T>
bool svd(T* matrix, int64_t n, T* values, T* left, T* right) {
  const T scale = normalise(matrix, n * n);
  if (!are_finite(matrix, n * n)) return false;

  const HeldReflectors<T> of_columns(n, n), of_rows(n - 1, n - 1);
  const Scratch<double> memory(2 * n);
  double *const d = memory.data(), *const e = d + n;
  bidiagonalise<T>({matrix, n}, n, of_columns.vectors, of_rows.vectors, d, e);

  RotatedRows<T> rotated_left(left, n), rotated_right(right, n);
  if (!diagonalise_bidiagonal(d, e, n, rotated_left, rotated_right)) return false;
  for (int64_t i = 0; i < n; ++i) values[i] = static_cast<T>(std::abs(d[i]) * scale);
  if (left) {
    rotated_left.finish();
    rotated_right.finish();
    for (int64_t i = 0; i < n; ++i) {
      for (int64_t j = 0; d[i] < 0 && j < n; ++j) right[i * n + j] = -right[i * n + j];
    }
    of_columns.apply(of_columns.kLastToFirst, {left, n}, n);
    of_rows.apply(of_rows.kLastToFirst, {right + 1, n}, n);
  }
  sort_with_vectors(values, n, true, left, right);
  return true;
}

template <class T>
constexpr OrthogonalKernels<T> kOrthogonal{qr<T>, eigh<T>, svd<T>};

}  // namespace
}  // namespace linalg

EMERY_EXPORT_REAL(OrthogonalKernels, linalg::kOrthogonal)

}  // namespace emery::EMERY_ISA

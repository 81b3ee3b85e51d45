// A few rows of the wide operand stay in the level 1 cache while all rows of the narrow one pass.

#include "core/scratch.h"
#include "kernels/gemm/lane_sums.h"
#include "kernels/gemm/matrix.h"
#include "kernels/gemm/methods.h"

namespace emery::EMERY_ISA::matmul {
namespace {

// The sums, one vector from each narrow row and one from a wide row fill the registers.
constexpr int kNarrowRows = kRegisters == 32 ? 6 : 3, kWideRows = kSummedVectors;

// Longer pieces of the wide rows would overflow the cache; shorter ones starve the prefetchers.
template <class T>
constexpr int64_t kDepthBlock = kLevel1Bytes / kWideRows / sizeof(T);

// c(i, j) takes the dot product of narrow row i and wide row j.
template <class T>
struct Dots {
  int64_t narrow_rows, wide_rows, depth;
  MatrixRef<const T> narrow, wide;
  MatrixRef<T> c;
  MatrixRef<const T> bias;
  bool accumulate;
  // A tile takes the wide rows j, j + spacing and so on.
  int64_t spacing = 1;

  int64_t tile_step() const { return spacing == 1 ? kWideRows : 1; }
};

// Neighbouring rows make short streams, which end before the prefetchers are up to speed. So where
// memory is the limit, a tile takes a row from each quarter, and each quarter is one long stream.
// The totals are then written singly, which short rows or many narrow ones do not repay.
template <class T>
int64_t choose_spacing(const Dots<T>& p) {
  constexpr int64_t kLeastDepth = 128, kCached = kLevel2Bytes / sizeof(T);
  if (p.depth < kLeastDepth || p.wide_rows * p.depth <= p.narrow_rows * kCached) return 1;
  return divide_up(p.wide_rows, kWideRows) | 1;  // Odd, to spread the rows over the cache's sets.
}

template <class T>
[[gnu::always_inline]] inline void write_totals(const Dots<T>& p, int64_t i, int64_t j,
                                                Totals<T> totals) {
  const MatrixRef<T> c = from(p.c, i, j);
  const T* bias = p.bias.data ? from(p.bias, i, j).data : nullptr;
  if (c.column_stride == 1 && p.spacing == 1 && j + kWideRows <= p.wide_rows) {
    const int64_t step = p.bias.column_stride;
    if (bias) totals += Totals<T>{bias[0], bias[step], bias[2 * step], bias[3 * step]};
    if (p.accumulate) totals += Totals<T>{c.data[0], c.data[1], c.data[2], c.data[3]};
    __builtin_memcpy(c.data, &totals, sizeof totals);
    return;
  }
#pragma GCC unroll 4
  for (int w = 0; w < kWideRows; ++w) {
    const int64_t offset = w * p.spacing;
    if (j + offset >= p.wide_rows) break;
    T total = totals[w];
    if (bias) total += bias[offset * p.bias.column_stride];
    if (p.accumulate) total += c.data[offset * c.column_stride];
    c.data[offset * c.column_stride] = total;
  }
}

// Multiplies `Rows` narrow rows from i on by kWideRows wide rows from j on.
template <class T, int Rows>
[[gnu::always_inline]] inline void multiply_tile(const Dots<T>& p, int64_t i, int64_t j) {
  // Past the end the last row stands in, and its results are dropped.
  const T *narrow = from(p.narrow, i, 0).data, *wide[kWideRows];
  for (int w = 0; w < kWideRows; ++w)
    wide[w] = from(p.wide, min(j + w * p.spacing, p.wide_rows - 1), 0).data;

  Vec<T> sums[Rows][kWideRows] = {};
  const auto add_terms = [&](int64_t k, auto read) {
    Vec<T> factors[Rows];
#pragma GCC unroll 8
    for (int r = 0; r < Rows; ++r) factors[r] = read(narrow + r * p.narrow.row_stride + k);
#pragma GCC unroll 4
    for (int w = 0; w < kWideRows; ++w) {
      const Vec<T> other = in_register(read(wide[w] + k));
#pragma GCC unroll 8
      for (int r = 0; r < Rows; ++r) sums[r][w] += factors[r] * other;
    }
  };
  const int ragged = p.depth & (kLanes<T> - 1);
  const int64_t whole = p.depth - ragged;
  for (int64_t k = 0; k < whole; k += kLanes<T>) {
    add_terms(k, [](const T* source) { return load(source); });
  }
  if (ragged) add_terms(whole, [&](const T* source) { return load_first(source, ragged); });
#pragma GCC unroll 8
  for (int r = 0; r < Rows; ++r) write_totals(p, i + r, j, sum_each<T>(sums[r]));
}

// Multiplies the narrow rows from i on by the wide rows from `first` to `last`.
template <class T, int Rows = kNarrowRows>
[[gnu::noinline]] void multiply_rows(const Dots<T>& p, int64_t i, int64_t first, int64_t last) {
  for (; next_height(p.narrow_rows - i, kNarrowRows) == Rows; i += Rows) {
    for (int64_t j = first; j < last; j += p.tile_step()) multiply_tile<T, Rows>(p, i, j);
  }
  if constexpr (Rows > 1) {
    if (i < p.narrow_rows) multiply_rows<T, Rows - 1>(p, i, first, last);
  }
}

template <class T>
Dots<T> as_dots(const Gemm<T>& p, Narrow narrow) {
  const MatrixRef<T> c{p.c, p.c_row_stride, 1};
  const MatrixRef<const T> bias{p.bias, 0, 1};
  if (narrow == Narrow::a) return {p.m, p.n, p.k, p.a, transposed(p.b), c, bias, p.accumulate};
  return {p.n, p.m, p.k, transposed(p.b), p.a, transposed(c), transposed(bias), p.accumulate};
}

}  // namespace

template <class T>
double dot_cycles(const Gemm<T>& product, Narrow narrow) {
  const Dots<T> p = as_dots(product, narrow);
  const double steps = divide_up(p.depth, kLanes<T>), groups = divide_up(p.wide_rows, kWideRows);
  // As in a tile, but the extra loads cost a tenth more.
  const double step = max(p.narrow_rows * (kWideRows / 2 * 1.1), 4.0);
  const double copying =
      p.narrow.column_stride == 1 ? 0 : copy_cycles<T>(p.narrow.row_stride, p.narrow_rows, p.depth);
  const double summing_lanes = 10.0 * (p.narrow_rows + 1);
  return groups * (steps * step + summing_lanes) + copying;
}

template <class T>
void multiply_by_dots(const Gemm<T>& product, Narrow narrow) {
  const int64_t depth = even_block(product.k, kDepthBlock<T>, kLanes<T>);
  const int64_t stride = padded_stride<T>(depth);
  const int64_t held = round_up(divide_up(kLevel1Bytes / 4 / sizeof(T), depth), kWideRows);
  const int64_t all_rows = narrow == Narrow::a ? product.m : product.n;
  const int64_t rows = even_block(all_rows, kLevel2Bytes / 2 / sizeof(T) / depth, kNarrowRows);
  const Scratch<T> copy(as_dots(product, narrow).narrow.column_stride == 1 ? 0 : rows * stride);
  for (int64_t first = 0; first < all_rows; first += rows) {
    const Gemm<T> block = narrow == Narrow::a ? block_of(product, first, rows, 0, product.n)
                                              : block_of(product, 0, product.m, first, rows);
    for (int64_t k = 0; k < product.k; k += depth) {
      Dots<T> p = as_dots(terms_of(block, k, depth), narrow);
      if (p.narrow.column_stride != 1) {
        copy_matrix(p.narrow, p.narrow_rows, p.depth, copy.data(), stride);
        p.narrow = {copy.data(), stride, 1};
      }
      p.spacing = choose_spacing(p);
      const int64_t end = p.spacing == 1 ? p.wide_rows : p.spacing;
      const int64_t run = held / kWideRows * p.tile_step();
      for (int64_t j = 0; j < end; j += run) multiply_rows(p, 0, j, min(j + run, end));
    }
  }
}

template <class T>
void multiply_vectors(const Gemm<T>& p) {
  constexpr int kChains = 4, kStep = kChains * kLanes<T>;
  const T *a = p.a.data, *b = p.b.data;
  Vec<T> sums[kChains] = {};
  int64_t k = 0;
  for (; k + kStep <= p.k; k += kStep) {
    for (int i = 0; i < kChains; ++i)
      sums[i] += load(a + k + i * kLanes<T>) * load(b + k + i * kLanes<T>);
  }
  for (; k < p.k; k += kLanes<T>) {
    const int count = static_cast<int>(min<int64_t>(kLanes<T>, p.k - k));
    sums[0] += load_first(a + k, count) * load_first(b + k, count);
  }
  const T total = sum_lanes((sums[0] + sums[1]) + (sums[2] + sums[3]));
  *p.c = total + (p.bias ? *p.bias : 0) + (p.accumulate ? *p.c : 0);
}

template void multiply_by_dots(const Gemm<float>&, Narrow);
template void multiply_by_dots(const Gemm<double>&, Narrow);
template double dot_cycles(const Gemm<float>&, Narrow);
template double dot_cycles(const Gemm<double>&, Narrow);
template void multiply_vectors(const Gemm<float>&);
template void multiply_vectors(const Gemm<double>&);

}  // namespace emery::EMERY_ISA::matmul

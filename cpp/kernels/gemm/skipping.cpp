// A register tile must multiply by a zero if any of its rows has a use for that row of b, so here
// the tile is one long row of c. That takes a load for each multiply-add, which the level 1 cache
// can supply: a small panel of b stays there while all of a's rows pass, each with a bit mask of
// the terms that it needs.

#include "core/scratch.h"
#include "kernels/gemm/methods.h"
#include "kernels/gemm/write_tile.h"
#include "kernels/lane_bits.h"

namespace emery::EMERY_ISA::matmul {
namespace {

// A panel is kTerms rows of up to kMostVectors, an even number, and at most 24 KB.
constexpr int kMostVectors = kVectorBytes == 64 ? 8 : 12, kTerms = kVectorBytes == 64 ? 48 : 64;

// kTerms consecutive terms of each row of a, and a bit for each of them that is not zero.
template <class T>
struct Factors {
  T* values;
  uint64_t* masks;
};

template <class T>
void pack_factors(MatrixRef<const T> a, int64_t rows, int64_t terms, Factors<T> packed) {
  copy_matrix(a, rows, terms, packed.values, kTerms);
  for (int64_t i = 0; i < rows; ++i) {
    uint64_t mask = 0;
#pragma GCC unroll 16
    for (int k = 0; k < kTerms; k += kLanes<T>) {
      mask |= uint64_t{lane_bits(load(packed.values + i * kTerms + k) != 0)} << k;
    }
    packed.masks[i] = mask & ~uint64_t{0} >> (64 - terms);
  }
}

// Returns whether the panel is finite. If not, zero times it is NaN, and no term may be skipped.
template <int Vectors, class T>
bool pack_panel(MatrixRef<const T> b, int64_t terms, int64_t columns, T* panel) {
  constexpr int kWidth = Vectors * kLanes<T>;
  const bool in_place = b.column_stride == 1 && columns == kWidth;
  if (!in_place) {
    if (columns < kWidth) __builtin_memset(panel, 0, terms * kWidth * sizeof(T));
    copy_matrix(b, terms, columns, panel, kWidth);
    b = {panel, kWidth, 1};
  }
  Vec<T> zeros[Vectors] = {};
  for (int64_t k = 0; k < terms; ++k) {
#pragma GCC unroll 16
    for (int v = 0; v < Vectors; ++v) {
      const Vec<T> values = load(b.data + k * b.row_stride + v * kLanes<T>);
      if (in_place) store(panel + k * kWidth + v * kLanes<T>, values);
      zeros[v] += values * 0;
    }
  }
  for (int v = 1; v < Vectors; ++v) zeros[0] += zeros[v];
  return lane_bits(zeros[0] != 0) == 0;
}

// Computes a c of at most Vectors vectors a row. `sums` carries its rows from panel to panel.
template <int Vectors, class T>
[[gnu::noinline]] void multiply_columns(const Gemm<T>& p, Factors<T> a, T* panel, T* sums) {
  constexpr int kWidth = Vectors * kLanes<T>;
  for (int64_t k = 0; k < p.k; k += kTerms) {
    const int64_t terms = min<int64_t>(kTerms, p.k - k);
    const bool is_finite = pack_panel<Vectors>(from(p.b, k, 0), terms, p.n, panel);
    const uint64_t needed_anyway = is_finite ? 0 : ~uint64_t{0} >> (64 - terms);
    const bool writes_c = k + terms == p.k && p.n == kWidth;
    for (int64_t i = 0; i < p.m; ++i, a.values += kTerms, ++a.masks) {
      T* row = sums + i * kWidth;
      Tile<T, 1, Vectors> tile;
      if (k > 0) {
        for_each_sum(tile, Vectors, [&](Vec<T>& sum, int, int j) { sum = load(row + j); });
      }
      for (uint64_t mask = *a.masks | needed_anyway; mask; mask &= mask - 1) {
        const size_t term = __builtin_ctzll(mask);
        tile.accumulate(a.values + term, 0, 0, panel + term * kWidth, 0, 1);
      }
      if (writes_c) {
        write_tile(p, i, 0, tile, Vectors);
      } else {
        for_each_sum(tile, Vectors, [&](Vec<T> sum, int, int j) { store(row + j, sum); });
      }
    }
  }
  for (int64_t i = 0; p.n < kWidth && i < p.m; ++i) {
    for (int64_t j = 0; j < p.n; j += kLanes<T>) {
      const Vec<T> sum = load(sums + i * kWidth + j);
      write_last_columns(block_of(p, i, 1, j, kLanes<T>), 0, 0, &sum, 1);
    }
  }
}

template <int Vectors = kMostVectors, class T>
void multiply_narrowest(const Gemm<T>& p, Factors<T> a, T* panel, T* sums) {
  // Fewer sums than this would only wait for each other.
  if constexpr (Vectors > 6) {
    if (p.n <= (Vectors - 2) * kLanes<T>) return multiply_narrowest<Vectors - 2>(p, a, panel, sums);
  }
  multiply_columns<Vectors>(p, a, panel, sums);
}

template <class T>
void multiply_block(const Gemm<T>& p) {
  constexpr int kWidth = kMostVectors * kLanes<T>;
  const int64_t groups = divide_up(p.k, kTerms);
  const Scratch<T> values(groups * p.m * kTerms), panel(kTerms * kWidth), sums(p.m * kWidth);
  const Scratch<uint64_t> masks(groups * p.m);
  for (int64_t group = 0, k = 0; group < groups; ++group, k += kTerms) {
    pack_factors(from(p.a, 0, k), p.m, min<int64_t>(kTerms, p.k - k),
                 {&values[k * p.m], &masks[group * p.m]});
  }
  for (int64_t j = 0, columns; j < p.n; j += columns) {
    columns = even_block(p.n - j, kWidth, 2 * kLanes<T>);
    multiply_narrowest(block_of(p, 0, p.m, j, columns), {values.data(), masks.data()}, panel.data(),
                       sums.data());
  }
}

}  // namespace

template <class T>
void multiply_skipping_zeros(const Gemm<T>& p) {
  const int64_t rows = even_block(p.m, kLevel2Bytes / 2 / (kMostVectors * kVectorBytes), kLanes<T>);
  const int64_t depth = depth_block(p);
  for (int64_t i = 0; i < p.m; i += rows) {
    for (int64_t k = 0; k < p.k; k += depth) {
      multiply_block(terms_of(block_of(p, i, rows, 0, p.n), k, depth));
    }
  }
}

template <class T>
double skipping_cycles(const Gemm<T>& p, double density) {
  // Processors with 32 registers tend to multiply faster than they load.
  constexpr double kCyclesPerVector = kRegisters == 32 ? 0.7 : 0.55;
  // Reading and writing a row's sums, and ending its loop, cost about as much as this many terms.
  constexpr double kIdleTerms = 4;
  const double vectors = max<int64_t>(round_up(divide_up(p.n, kLanes<T>), 2), 8);
  const double term = (vectors + divide_up(vectors, kMostVectors)) * kCyclesPerVector;
  const double terms = p.k * density + divide_up(p.k, kTerms) * kIdleTerms;
  const auto packing = [](MatrixRef<const T> operand, int64_t rows, int64_t columns) {
    const double passes = 2.0 * rows * columns / kLanes<T>;
    return passes + (operand.column_stride == 1
                         ? passes / 2
                         : copy_cycles<T>(operand.row_stride, rows, columns));
  };
  return p.m * (terms * term + vectors) + packing(p.a, p.m, p.k) + packing(p.b, p.k, p.n);
}

template <class T>
double estimate_density(const Gemm<T>& p) {
  constexpr int kSamples = 64, kEnoughForDense = 12;
  // Steps of 1 / r and 1 / r^2 of the sides, where r^3 = r + 1, spread evenly at any length.
  constexpr double kRowStep = 0.7548776662466927, kColumnStep = 0.5698402909980532;
  const auto position = [](double turns, int64_t size) {
    return static_cast<int64_t>((turns - static_cast<int>(turns)) * size);
  };
  int filled = 0;
  for (int sample = 1; sample <= kSamples; ++sample) {
    const int64_t i = position(sample * kRowStep, p.m), k = position(sample * kColumnStep, p.k);
    filled += *from(p.a, i, k).data != 0;
    if (sample == kEnoughForDense && filled == sample) return 1;
  }
  return 1.0 * filled / kSamples;
}

template void multiply_skipping_zeros(const Gemm<float>&);
template void multiply_skipping_zeros(const Gemm<double>&);
template double skipping_cycles(const Gemm<float>&, double);
template double skipping_cycles(const Gemm<double>&, double);
template double estimate_density(const Gemm<float>&);
template double estimate_density(const Gemm<double>&);

}  // namespace emery::EMERY_ISA::matmul

// A block of rows is centred and weighted as it is packed into panels of kTileColumns columns. The
// panels serve as both operands, and only their pairs on or below the diagonal are multiplied.

#include "kernels/gram.h"

#include "core/host.h"
#include "kernels/denormals.h"
#include "kernels/gemm/matrix.h"
#include "kernels/row_shards.h"
#include "kernels/tile.h"

namespace emery::EMERY_ISA {
namespace {

// With AVX2 two panels then share a 32 KB level 1 cache, and float32 sums stay short.
constexpr int64_t kDepth = 192;

template <class T>
class Gram {
 public:
  Gram(const Design& x, const T* values, const double* centre, const double* weights)
      : values_(values),
        weights_(weights),
        rows_(x.rows),
        columns_(x.columns),
        panels_(divide_up(x.columns, kWidth)),
        centre_(panels_ * kWidth) {
    for (int64_t j = 0; j < panels_ * kWidth; ++j) centre_[j] = j < columns_ ? centre[j] : 0;
  }

  void compute(double* result) const {
    const int64_t size = square(panels_, 0);
    const double cycles = 0.5 * rows_ * size / kLanes<T>;
    const int64_t shards = count_shards(divide_up(rows_, kDepth), size, cycles);
    // Threads that the shards leave idle take some of the panels, which changes no bits.
    const int64_t bands = min(panels_, divide_up(threads_for(cycles), shards));
    const Scratch<double> sums(shards * size);
    parallel_for(shards * bands, cycles / (shards * bands), [&](int64_t begin, int64_t end) {
      for (int64_t item = begin; item < end; ++item) {
        const int64_t shard = item / bands;
        sum_rows(rows_ * shard / shards, rows_ * (shard + 1) / shards, item % bands, bands,
                 &sums[shard * size]);
      }
    });
    parallel_for(panels_, 1.0 * size * shards / panels_, [&](int64_t begin, int64_t end) {
      for (int64_t i = begin * kWidth; i < end * kWidth; i += kWidth) {
        const int64_t width = min<int64_t>(kWidth, columns_ - i);
        for (int64_t j = 0; j < i + width; ++j) {
          const double* parts = &sums[square(i / kWidth, 0) + j * kWidth];
          double totals[kWidth] = {};
          for (int64_t shard = 0; shard < shards; ++shard) {
            for (int at = 0; at < kWidth; ++at) totals[at] += parts[shard * size + at];
          }
          for (int64_t at = max<int64_t>(j - i, 0); at < width; ++at) {
            result[(i + at) * columns_ + j] = result[j * columns_ + i + at] = totals[at];
          }
        }
      }
    });
  }

 private:
  static constexpr int kWidth = kTileColumns<T>;
  // The spare row keeps the panels' rows out of each other's cache sets.
  static constexpr int64_t kPanel = (kDepth + 1) * kWidth;

  // Where the sums for panels i >= j start. They form a square with a row for each column of j.
  static int64_t square(int64_t i, int64_t j) { return (i * (i + 1) / 2 + j) * kWidth * kWidth; }

  // Packs up to kDepth rows that have weight, moves `next` past them, and returns their number.
  int64_t pack(int64_t& next, int64_t end, T* packed) const {
    int64_t k = 0;
    for (; k < kDepth && next < end; ++next) {
      if (weights_ && weights_[next] == 0) continue;
      const T* row = values_ + next * columns_;
      const T root = weights_ ? __builtin_sqrt(weights_[next]) : 1;
      for (int64_t j = 0; j < panels_ * kWidth; j += kLanes<T>) {
        const int64_t left = columns_ - j;
        const Vec<T> vector =
            left >= kLanes<T> ? load(row + j) : load_first(row + j, max<int64_t>(left, 0));
        store(packed + j / kWidth * kPanel + k * kWidth + j % kWidth,
              (vector - load(&centre_[j])) * root);
      }
      ++k;
    }
    return k;
  }

  template <int Rows = kTileRows>
  static void multiply(const T* a, const T* b, int64_t depth, int64_t height, double* sums) {
    for (; matmul::next_height(height, kTileRows) == Rows; height -= Rows) {
      for (int at = 0; at < Rows * kWidth; at += matmul::kCacheLine<double>) {
        __builtin_prefetch(sums + at);
      }
      Tile<T, Rows> tile;
      tile.accumulate(a, 1, kWidth, b, kWidth, depth);
#pragma GCC unroll 32
      for (int v = 0; v < Rows * kTileVectors; ++v, sums += kLanes<T>) {
        T products[kLanes<T>];
        store(products, tile.sums[v / kTileVectors][v % kTileVectors]);
        for (int at = 0; at < kLanes<T>; at += kLanes<double>) {
          store(sums + at, load(sums + at) + load_wide(products + at));
        }
      }
      a += Rows;
    }
    // A panel's width is a multiple of 4, which never leaves a lower tile.
    if constexpr (Rows > 4) multiply<Rows - 1>(a, b, depth, height, sums);
  }

  void sum_rows(int64_t begin, int64_t end, int64_t band, int64_t bands, double* sums) const {
    const Scratch<T> packed(panels_ * kPanel);
    for (int64_t i = band; i < panels_; i += bands) {
      __builtin_memset(sums + square(i, 0), 0, (i + 1) * kWidth * kWidth * sizeof(double));
    }
    for (int64_t next = begin; next < end;) {
      check_interrupt();
      const FlushDenormals flush;
      const int64_t depth = pack(next, end, packed.data());
      for (int64_t i = band; i < panels_; i += bands) {
        for (int64_t j = 0; j <= i; ++j) {
          multiply(&packed[j * kPanel], &packed[i * kPanel], depth, kWidth, sums + square(i, j));
        }
      }
    }
  }

  const T* values_;
  const double* weights_;
  int64_t rows_, columns_, panels_;
  Scratch<T> centre_;
};

void gram(const Design& x, const double* centre, const double* weights, double* result) {
  with_dense_row(x, 0,
                 [&](const auto* values) { Gram(x, values, centre, weights).compute(result); });
}

}  // namespace

EMERY_EXPORT(GramKernels, {gram})

}  // namespace emery::EMERY_ISA

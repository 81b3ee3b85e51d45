// A block of rows is centred and weighted as it is packed into panels of kTileColumns columns. The
// panels serve as both operands, and only their pairs on or below the diagonal are multiplied.
//
// Images, counts and one-hot columns are often zero. A tile then skips the rows in which its strip
// of the left panel is all zero, and the sparser panel of each pair is the left one. This changes
// no bits.

#include "kernels/gram.h"

#include "core/host.h"
#include "kernels/denormals.h"
#include "kernels/gemm/matrix.h"
#include "kernels/lane_bits.h"
#include "kernels/row_shards.h"
#include "kernels/tile.h"

namespace emery::EMERY_ISA {
namespace {

// With AVX2 two panels then share a 32 KB level 1 cache, and float32 sums stay short.
constexpr int64_t kDepth = 192;
// Smaller matrices would not repay the search for zeros.
constexpr int64_t kLeastSkippingColumns = 96, kLeastSkippingRows = 8 * kDepth;

template <class T>
class Gram {
 public:
  Gram(const Design& x, const T* values, const double* centre, const double* weights)
      : values_(values),
        weights_(weights),
        rows_(x.rows),
        columns_(x.columns),
        panels_(divide_up(x.columns, kWidth)),
        centre_(panels_ * kWidth),
        order_(panels_) {
    for (int64_t j = 0; j < panels_ * kWidth; ++j) centre_[j] = j < columns_ ? centre[j] : 0;
    for (int64_t i = 0; i < panels_; ++i) order_[i] = i;
    if (columns_ >= kLeastSkippingColumns && rows_ >= kLeastSkippingRows) plan_skipping();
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
      for (int64_t i = begin; i < end; ++i) {
        for (int64_t j = 0; j <= i; ++j) {
          const int64_t top = order_[j] * kWidth, left = order_[i] * kWidth;
          const double* parts = &sums[square(i, j)];
          for (int64_t row = top; row < min(top + kWidth, columns_); ++row, parts += kWidth) {
            double totals[kWidth] = {};
            for (int64_t shard = 0; shard < shards; ++shard) {
              for (int at = 0; at < kWidth; ++at) totals[at] += parts[shard * size + at];
            }
            for (int64_t column = left; column < min(left + kWidth, columns_); ++column) {
              result[column * columns_ + row] = result[row * columns_ + column] =
                  totals[column - left];
            }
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

  static constexpr int kStrips = (kWidth + kTileRows - 1) / kTileRows;

  // The rows of a panel in which one tile's strip of columns is not all zero.
  struct LiveRows {
    int count;
    uint16_t offsets[kDepth];
  };

  // Packs up to kDepth rows that have weight, moves `next` past them, and returns their number.
  int64_t pack(int64_t& next, int64_t end, int64_t step, T* packed) const {
    int64_t k = 0;
    for (; k < kDepth && next < end; next += step) {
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

  // Fills one list for each strip, and returns the values that they keep.
  static int64_t find_live_rows(const T* panel, int64_t depth, LiveRows* live) {
    uint64_t marks[kDepth];
    for (int64_t k = 0; k < depth; ++k) {
      marks[k] = 0;
#pragma GCC unroll 4
      for (int v = 0; v < kTileVectors; ++v) {
        const uint64_t bits = lane_bits(load(panel + k * kWidth + v * kLanes<T>) != 0);
        marks[k] |= bits << v * kLanes<T>;
      }
    }
    int64_t kept = 0;
    for (int first = 0, width; first < kWidth; first += width, ++live) {
      width = matmul::next_height(kWidth - first, kTileRows);
      const uint64_t strip = ((uint64_t{1} << width) - 1) << first;
      int64_t count = 0;
#pragma GCC unroll 4
      for (int64_t k = 0; k < depth; ++k) {
        live->offsets[count] = k * kWidth;
        count += (marks[k] & strip) != 0;
      }
      live->count = count, kept += count * width;
    }
    return kept;
  }

  // Sorts the panels by their share of zeros in a sample of the rows.
  void plan_skipping() {
    const Scratch<T> packed(panels_ * kPanel);
    const Scratch<int64_t> kept(panels_);
    int64_t next = 0;
    const int64_t depth = pack(next, rows_, rows_ / kDepth, packed.data());
    LiveRows live[kStrips];
    for (int64_t i = 0; i < panels_; ++i) {
      kept[i] = find_live_rows(&packed[i * kPanel], depth, live);
      for (int64_t at = i; at > 0 && kept[order_[at - 1]] > kept[i]; --at) {
        order_[at] = order_[at - 1], order_[at - 1] = i;
      }
    }
    // Finding the zeros of a panel costs about as much as multiplying it by one more.
    double work = 1.0 * panels_ * depth * kWidth;
    for (int64_t i = 0; i < panels_; ++i) work += kept[order_[i]] * (panels_ - i);
    skips_ = work < 0.9 * depth * square(panels_, 0) / kWidth;
  }

  // Without `live` rows, all `depth` of them count.
  template <int Rows = kTileRows>
  static void multiply(const T* a, const T* b, int64_t depth, const LiveRows* live, int64_t height,
                       double* sums) {
    for (; matmul::next_height(height, kTileRows) == Rows; height -= Rows) {
      for (int at = 0; at < Rows * kWidth; at += kCacheLine<double>) {
        __builtin_prefetch(sums + at);
      }
      Tile<T, Rows> tile;
      if (live) {
#pragma GCC unroll 2
        for (int64_t k = 0; k < live->count; ++k) {
          tile.accumulate(a + live->offsets[k], 1, 0, b + live->offsets[k], 0, 1);
        }
        ++live;
      } else {
        tile.accumulate(a, 1, kWidth, b, kWidth, depth);
      }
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
    if constexpr (Rows > 4) multiply<Rows - 1>(a, b, depth, live, height, sums);
  }

  void sum_rows(int64_t begin, int64_t end, int64_t band, int64_t bands, double* sums) const {
    const Scratch<T> packed(panels_ * kPanel);
    const Scratch<LiveRows> live(skips_ ? panels_ * kStrips : 0);
    for (int64_t i = band; i < panels_; i += bands) {
      __builtin_memset(sums + square(i, 0), 0, (i + 1) * kWidth * kWidth * sizeof(double));
    }
    for (int64_t next = begin; next < end;) {
      check_interrupt();
      const FlushDenormals flush;
      const int64_t depth = pack(next, end, 1, packed.data());
      const auto panel = [&](int64_t i) { return &packed[order_[i] * kPanel]; };
      for (int64_t i = 0; skips_ && i < panels_; ++i) {
        find_live_rows(panel(i), depth, &live[i * kStrips]);
      }
      for (int64_t i = band; i < panels_; i += bands) {
        for (int64_t j = 0; j <= i; ++j) {
          multiply(panel(j), panel(i), depth, skips_ ? &live[j * kStrips] : nullptr, kWidth,
                   sums + square(i, j));
        }
      }
    }
  }

  const T* values_;
  const double* weights_;
  int64_t rows_, columns_, panels_;
  Scratch<T> centre_;
  Scratch<int64_t> order_;  // The panel at each place in the triangle of sums.
  bool skips_ = false;
};

void gram(const Design& x, const double* centre, const double* weights, double* result) {
  with_dense_row(x, 0,
                 [&](const auto* values) { Gram(x, values, centre, weights).compute(result); });
}

}  // namespace

EMERY_EXPORT(GramKernels, {gram})

}  // namespace emery::EMERY_ISA

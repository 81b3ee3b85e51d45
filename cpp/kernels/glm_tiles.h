#pragma once

// A linear model's two products with a block of long rows, for few outputs. Unlike a general matrix
// product they know which rows come next, and fetch those at an even pace between their own steps,
// so that memory and arithmetic work at the same time.

#include "kernels/gemm/lane_sums.h"
#include "kernels/gemm/matrix.h"
#include "kernels/gemm/methods.h"
#include "kernels/row_shards.h"

namespace emery::EMERY_ISA {

// Rows are stored as Source and multiplied as T, after `centre` is subtracted if they are Centred.
// Coefficients and gradients have a row for each output, `stride` apart and padded with zeros to
// whole pairs of vectors. Scores and slopes have a row of `count` values for each output.
template <class T, class Source, bool Centred>
class GlmTiles {
 public:
  // A tile's sums are for some outputs and either this many rows or this many vectors of columns.
  static constexpr int kWide = matmul::kSummedVectors, kStrip = kWide * kLanes<T>;
  static constexpr int kOutputs = kRegisters == 32 ? 6 : 3;

  GlmTiles(const Source* rows, int64_t count, int64_t columns, const T* centre, int64_t outputs,
           int64_t stride)
      : rows_(rows),
        centre_(centre),
        count_(count),
        columns_(columns),
        outputs_(outputs),
        stride_(stride),
        pace_(divide_up(kMostPace, divide_up(outputs, kOutputs))),
        ahead_(reinterpret_cast<uintptr_t>(rows + count * columns)) {}

  // scores += coefficients rows'.
  void add_scores(const T* coefficients, T* scores) {
    // The coefficients for a range of columns stay in the level 1 cache, unless that would leave
    // too few steps to pay for adding up the lanes.
    const int64_t fitting = matmul::kLevel1Bytes / 2 / sizeof(T) / outputs_;
    const int64_t depth = matmul::even_block(columns_, max<int64_t>(fitting, 8 * kStrip), kStrip);
    for (int64_t j = 0; j < columns_; j += depth) {
      for (int64_t i = 0; i < count_; i += kWide) {
        each_tile([&]<int Outputs>(int64_t output) {
          score<Outputs>(i, j, min(j + depth, columns_), coefficients + output * stride_,
                         scores + output * count_);
        });
      }
    }
  }

  // gradient += slopes rows.
  void add_gradient(const T* slopes, T* gradient) {
    for (int64_t j = 0; j < columns_; j += kStrip) {
      each_tile([&]<int Outputs>(int64_t output) {
        const T* factors = slopes + output * count_;
        T* sums = gradient + output * stride_;
        if (j + kStrip <= columns_) return pull<Outputs, kWide>(j, factors, sums);
        for (int64_t at = j; at < columns_; at += 2 * kLanes<T>)
          pull<Outputs, 2>(at, factors, sums);
      });
    }
  }

 private:
  // Each of the two products fetches half as many bytes as it reads.
  static constexpr int64_t kMostPace = kStrip * sizeof(Source) / 2;

  template <int Outputs = kOutputs>
  [[gnu::always_inline]] void each_tile(auto visit, int64_t output = 0) {
    for (; matmul::next_height(outputs_ - output, kOutputs) == Outputs; output += Outputs) {
      visit.template operator()<Outputs>(output);
    }
    if constexpr (Outputs > 1) each_tile<Outputs - 1>(visit, output);
  }

  // The values of a row from column j on. Lanes beyond the first `lanes` are zero.
  [[gnu::always_inline]] Vec<T> read(const Source* row, int64_t j, int lanes = kLanes<T>) const {
    Vec<T> values;
    if constexpr (sizeof(Source) == sizeof(T)) {
      values = lanes == kLanes<T> ? load(row + j) : load_first(row + j, lanes);
    } else if (lanes == kLanes<T>) {
      values = load_wide(row + j);
    } else {
      Source padded[kLanes<Source>];
      store(padded, load_first(row + j, lanes));
      values = load_wide(padded);
    }
    return in_register(Centred ? values - load(centre_ + j) : values);
  }

  template <int Outputs, int Wide>
  [[gnu::always_inline]] void step(Vec<T> (&sums)[Outputs][Wide], uintptr_t& ahead, auto factor,
                                   auto values) const {
    if constexpr (Wide == kWide) {
      for (int line = 0; line < kMostPace; line += 64) {
        __builtin_prefetch(reinterpret_cast<const void*>(ahead + line), 0, 2);
      }
      ahead += pace_;
    }
    Vec<T> factors[Outputs];
#pragma GCC unroll 8
    for (int r = 0; r < Outputs; ++r) factors[r] = factor(r);
#pragma GCC unroll 4
    for (int w = 0; w < Wide; ++w) {
      const Vec<T> other = values(w);
#pragma GCC unroll 8
      for (int r = 0; r < Outputs; ++r) sums[r][w] += factors[r] * other;
    }
  }

  template <int Outputs>
  [[gnu::noinline]] void score(int64_t i, int64_t j, int64_t end, const T* coefficients,
                               T* scores) {
    // Past the end the last row stands in, and its results are dropped.
    const Source* rows[kWide];
    for (int w = 0; w < kWide; ++w) rows[w] = rows_ + min(i + w, count_ - 1) * columns_;
    Vec<T> sums[Outputs][kWide] = {};
    uintptr_t ahead = ahead_;
    const auto factor = [&](int r) { return load(coefficients + r * stride_ + j); };
    for (; j + kLanes<T> <= end; j += kLanes<T>) {
      step(sums, ahead, factor, [&](int w) { return read(rows[w], j); });
    }
    if (const int ragged = (end - j) % kLanes<T>) {
      step(sums, ahead, factor, [&](int w) { return read(rows[w], j, ragged); });
    }
    ahead_ = ahead;
#pragma GCC unroll 8
    for (int r = 0; r < Outputs; ++r) {
      const auto totals = matmul::sum_each<T>(sums[r]);
      T* target = scores + r * count_ + i;
      if (i + kWide <= count_) {
        for (int w = 0; w < kWide; ++w) target[w] += totals[w];
      } else {
        for (int w = 0; w < count_ - i; ++w) target[w] += totals[w];
      }
    }
  }

  template <int Outputs, int Vectors>
  [[gnu::noinline]] void pull(int64_t j, const T* slopes, T* gradient) {
    const auto lanes = [&](int v) -> int {
      const int64_t left = Vectors == kWide ? kLanes<T> : columns_ - j - v * kLanes<T>;
      return max<int64_t>(0, min<int64_t>(kLanes<T>, left));
    };
    Vec<T> sums[Outputs][Vectors] = {};
    uintptr_t ahead = ahead_;
    const Source* row = rows_;
    for (int64_t i = 0; i < count_; ++i, row += columns_) {
      step(
          sums, ahead, [&](int r) { return broadcast(slopes[r * count_ + i]); },
          [&](int v) { return read(row, j + v * kLanes<T>, lanes(v)); });
    }
    ahead_ = ahead;
    const int64_t stride = stride_;
#pragma GCC unroll 32
    for (int at = 0; at < Outputs * Vectors; ++at) {
      T* target = gradient + at / Vectors * stride + j + at % Vectors * kLanes<T>;
      store(target, load(target) + sums[at / Vectors][at % Vectors]);
    }
  }

  const Source* rows_;
  const T* centre_;
  int64_t count_, columns_, outputs_, stride_, pace_;
  uintptr_t ahead_;  // Not a pointer, because it runs past the last row.
};

}  // namespace emery::EMERY_ISA

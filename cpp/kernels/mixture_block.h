#pragma once

// A cache-sized block of rows, transposed so that each row has a lane, and its responsibilities.
// Means are subtracted before anything is multiplied, so no digits are lost far from the origin.

#include "core/scratch.h"
#include "kernels/gemm/matrix.h"
#include "kernels/math.h"
#include "kernels/mixture.h"
#include "kernels/softmax.h"
#include "kernels/tile.h"

namespace emery::EMERY_ISA {

template <class T>
class MixtureBlock {
 public:
  // Enough independent sums to hide an addition's latency, and a whole number of tiles.
  static constexpr int kChains = 4, kUnit = kChains * kLanes<T>;
  static constexpr int64_t kMostRows = 256;

  // Half of a 32 KB level 1 cache, but enough rows to repay reading a large factor.
  static int64_t capacity(int64_t features) {
    const int64_t fitting = (16 << 10) / (features * sizeof(T)) / kUnit * kUnit;
    return min(max<int64_t>(fitting, 2 * kUnit), kMostRows);
  }

  // If the covariance is tied, `tied_means` holds F (means[k] - means[0]).
  MixtureBlock(int64_t features, const Mixture<T>& mixture, const T* tied_means)
      : mixture_(mixture),
        tied_means_(tied_means),
        features_(features),
        stride_(padded_stride<T>(capacity(features))),
        values_(features * stride_),
        centred_(features * stride_),
        scores_(mixture.components * stride_),
        shares_(mixture.components * stride_) {}

  // The rows, padded to whole units.
  int64_t width() const { return width_; }
  T* shares(int64_t component) const { return &shares_[component * width_]; }
  const T* scores(int64_t component) const { return &scores_[component * width_]; }
  const T* values(int64_t feature) const { return &values_[feature * stride_]; }
  const T* centred(int64_t feature) const { return &centred_[feature * stride_]; }

  // Spare lanes repeat the first row.
  void read(const T* rows, int64_t count) {
    width_ = round_up(count, kUnit);
    matmul::copy_matrix<T>({rows, 1, features_}, features_, count, values_.data(), stride_);
    for (int64_t j = 0; j < features_; ++j) {
      for (int64_t i = count; i < width_; ++i) values_[j * stride_ + i] = rows[j];
    }
  }

  void centre_on(const T* centre) const {
    for (int64_t j = 0; j < features_; ++j) {
      const T* from = values(j);
      T *to = &centred_[j * stride_], shift = centre[j];
      for (int64_t i = 0, end = width_; i < end; i += kLanes<T>)
        store(to + i, load(from + i) - shift);
    }
  }

  void score() const {
    const bool tied = mixture_.covariance == Covariance::tied;
    if (tied) centre_on(mixture_.means);
    if (tied) whiten(mixture_.factors, 0, nullptr);
    for (int64_t k = 0; k < mixture_.components; ++k) {
      T* squares = &scores_[k * width_];
      const int64_t at = k * features_;
      if (tied) {
        sum_squares<false>(centred(0), tied_means_ + at, nullptr, squares);
      } else if (mixture_.covariance == Covariance::diagonal) {
        sum_squares<true>(values(0), mixture_.means + at, mixture_.factors + at, squares);
      } else {
        __builtin_memset(squares, 0, width_ * sizeof(T));
        centre_on(mixture_.means + at);
        whiten(mixture_.factors + at * features_, 0, squares);
      }
      const T offset = mixture_.offsets[k];
      for (int64_t i = 0, end = width_; i < end; i += kLanes<T>) {
        store(squares + i, offset - T{0.5} * load(squares + i));
      }
    }
  }

  // Turns the scores into responsibilities, and gives `width` log densities.
  void normalise(T* log_densities) const {
    table<SoftmaxKernels<T>>().forward({1, mixture_.components, width_}, false, scores(0),
                                       shares(0));
    T largest[kMostRows];
    for (int64_t i = 0; i < width_; i += kLanes<T>) {
      Vec<T> peak = load(scores(0) + i), share = load(shares(0) + i);
      for (int64_t k = 1; k < mixture_.components; ++k) {
        const Vec<T> other = load(scores(k) + i), its_share = load(shares(k) + i);
        peak = other > peak ? other : peak;
        share = its_share > share ? its_share : share;
      }
      store(log_densities + i, peak);
      store(largest + i, share);
    }
    const int64_t end = width_;
#pragma omp simd
    for (int64_t i = 0; i < end; ++i) log_densities[i] -= math::log(largest[i]);
  }

 private:
  template <bool Scaled>
  void sum_squares(const T* block, const T* mean, const T* scales, T* squares) const {
    for (int64_t i = 0; i < width_; i += kUnit) {
      Vec<T> sums[kChains] = {};
      for (int64_t j = 0; j < features_; ++j) {
#pragma GCC unroll 4
        for (int v = 0; v < kChains; ++v) {
          Vec<T> z = load(block + j * stride_ + i + v * kLanes<T>) - mean[j];
          if constexpr (Scaled) z *= scales[j];
          sums[v] += z * z;
        }
      }
#pragma GCC unroll 4
      for (int v = 0; v < kChains; ++v) store(squares + i + v * kLanes<T>, sums[v]);
    }
  }

  // Multiplies the centred block by a triangular factor, all but whose last `done` rows remain.
  // Adds the results' squares to `squares`, or without those, replaces the block: going from the
  // last row up, no result overwrites a value that is still needed.
  template <int Rows = kTileRows>
  void whiten(const T* factor, int64_t done, T* squares) const {
    const int64_t features = features_, stride = stride_, width = width_;
    for (; features - done >= Rows; done += Rows) {
      const int64_t depth = features - done, first = depth - Rows;
      for (int64_t i = 0; i < width; i += kTileColumns<T>) {
        T* columns = &centred_[i];
        Tile<T, Rows> tile;
        tile.accumulate(factor + first * features, features, 1, columns, stride, depth);
#pragma GCC unroll 4
        for (int v = 0; v < kTileVectors; ++v) {
          const int at = v * kLanes<T>;
          if (squares) {
            Vec<T> sum = load(squares + i + at);
#pragma GCC unroll 8
            for (int r = 0; r < Rows; ++r) sum += tile.sums[r][v] * tile.sums[r][v];
            store(squares + i + at, sum);
          } else {
#pragma GCC unroll 8
            for (int r = 0; r < Rows; ++r)
              store(columns + (first + r) * stride + at, tile.sums[r][v]);
          }
        }
      }
    }
    if constexpr (Rows > 1) whiten<(Rows > 2 ? 2 : 1)>(factor, done, squares);
  }

  const Mixture<T>& mixture_;
  const T* tied_means_;
  int64_t features_, stride_, width_ = 0;
  Scratch<T> values_, centred_, scores_, shares_;
};

}  // namespace emery::EMERY_ISA

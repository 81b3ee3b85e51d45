#pragma once

// What the norms share. Each pass of each one first takes two sums, of a and of a b, and then
// writes a linear function of its inputs. Forward, a and b are both the input less a pivot near its
// mean. Backward, a is the gradient.

#include "core/integer.h"
#include "core/parallel.h"
#include "core/scratch.h"
#include "kernels/norm.h"
#include "kernels/simd.h"

namespace emery::EMERY_ISA::normalization {

inline constexpr double kCyclesPerElement = 0.4;  // For each pass.

template <class V>
struct Pair {
  V a, b;
};

struct Sums {
  double plain = 0, product = 0;
};

// `terms(i, read)` gives the vectors a and b from position i on, reading memory through `read`.
template <class T, class Terms>
[[gnu::always_inline]] inline Sums sum_terms(int64_t count, const Terms& terms) {
  // Short runs keep the rounding error of float32 sums from growing with the count.
  constexpr int kStep = kLanes<T>, kChains = 4, kRun = 32 * kChains * kStep;
  Sums sums;
  for (int64_t i = 0; i < count;) {
    const int64_t end = min(count, i + kRun);
    Vec<T> plain[kChains] = {}, product[kChains] = {};
    const auto add = [&](int chain, Pair<Vec<T>> pair) {
      plain[chain] += pair.a;
      product[chain] += pair.a * pair.b;
    };
    const auto whole = [](const T* source) { return load(source); };
    for (; i + kChains * kStep <= end; i += kChains * kStep) {
#pragma GCC unroll 4
      for (int chain = 0; chain < kChains; ++chain) add(chain, terms(i + chain * kStep, whole));
    }
    for (; i + kStep <= end; i += kStep) add(0, terms(i, whole));
    if (i < end) {
      const int rest = static_cast<int>(end - i);
      Vec<T> lane;
      for (int j = 0; j < kStep; ++j) lane[j] = j;
      Pair<Vec<T>> pair = terms(i, [rest](const T* source) { return load_first(source, rest); });
      pair.a = lane < static_cast<T>(rest) ? pair.a : Vec<T>{};
      add(1, pair);
      i = end;
    }
    sums.plain += sum_lanes((plain[0] + plain[1]) + (plain[2] + plain[3]));
    sums.product += sum_lanes((product[0] + product[1]) + (product[2] + product[3]));
  }
  return sums;
}

// The sums of a and a (x - pivot), where a is `grad` or, without one, x - pivot again.
template <class T>
[[gnu::always_inline]] inline Sums sum_about(T pivot, const T* x, const T* grad, int64_t count) {
  if (grad) {
    return sum_terms<T>(count, [=](int64_t i, auto read) {
      return Pair<Vec<T>>{read(grad + i), read(x + i) - pivot};
    });
  }
  return sum_terms<T>(count, [=](int64_t i, auto read) {
    const Vec<T> deviation = read(x + i) - pivot;
    return Pair<Vec<T>>{deviation, deviation};
  });
}

// Sets the mean and variance from sums about a pivot. Returns false if the pivot was so far from
// the mean that the variance has lost bits; the mean is then a good pivot for another try.
inline bool settle(Moments& moments, double pivot, Sums sums, double inverse_count) {
  const double offset = sums.plain * inverse_count;
  moments.mean = pivot + offset;
  moments.variance = max(sums.product * inverse_count - offset * offset, 0.0);
  return offset * offset <= 4 * moments.variance;
}

inline void set_scale(Moments& moments, double epsilon) {
  moments.scale = 1 / __builtin_sqrt(moments.variance + epsilon);
}

// A mean as the nearest T, which can be subtracted exactly from values near it, and what remains.
template <class T>
struct Centre {
  explicit Centre(const Moments& moments) : pivot(moments.mean), rest(moments.mean - pivot) {}
  T pivot;
  double rest;
};

// The map from x, and backward from a gradient, to gain grad + slope (x - pivot) + shift.
template <class T>
struct Line {
  T pivot, slope, shift, gain;

  static Line of(const Moments& moments, double slope, double shift, double gain = 0) {
    const Centre<T> centre(moments);
    return {centre.pivot, T(slope), T(shift - centre.rest * slope), T(gain)};
  }

  static Line forward(const Moments& moments, double weight, double bias) {
    return of(moments, moments.scale * weight, bias);
  }

  // `means` averages the weighted gradient, and its product with the standardised input.
  static Line backward(const Moments& moments, Sums means, double weight) {
    const double scale = moments.scale;
    return of(moments, -scale * scale * means.product, -scale * means.plain, scale * weight);
  }

  template <class V>
  V operator()(V x) const {
    return slope * (x - pivot) + shift;
  }
  template <class V>
  V operator()(V x, V grad) const {
    return gain * grad + (*this)(x);
  }
};

// Turns sums about a set's pivot into sums with its standardised elements.
template <class T>
inline Sums standardised(Sums sums, const Moments& moments) {
  return {sums.plain, (sums.product - Centre<T>(moments).rest * sums.plain) * moments.scale};
}

inline constexpr int64_t kShortestPlane = 16;

// For a plane of at least kShortestPlane elements. `grad` may be null, or `output`.
template <class T>
[[gnu::always_inline]] inline void write_plane(Line<T> line, const T* x, const T* grad, T* output,
                                               int64_t count) {
  static_assert(kLanes<T> <= kShortestPlane);
  const auto write = [&](const auto& vector_at) {
    // The last vector overlaps the one before, so its inputs are read before any is overwritten.
    const int64_t last = count - kLanes<T>;
    const Vec<T> end = vector_at(last);
#pragma GCC unroll 2
    for (int64_t i = 0; i < last; i += kLanes<T>) store(output + i, vector_at(i));
    store(output + last, end);
  };
  if (grad) return write([&](int64_t i) { return line(load(x + i), load(grad + i)); });
  write([&](int64_t i) { return line(load(x + i)); });
}

// A cell is a part of a sample with its own sums and coefficients. It is a whole plane, unless
// planes are too short to fill vectors: then each element is a cell, and vectors run across cells.
// A shard is the samples whose sums are added in T, before shards are added in float64.
struct Cells {
  explicit Cells(const Norm& norm)
      : are_planes(norm.plane >= kShortestPlane),
        per_channel(are_planes ? 1 : norm.plane),
        shard_size(are_planes ? 1 : min<int64_t>(max<int64_t>(norm.samples / 16, 16), 128)),
        shards(divide_up(norm.samples, shard_size)) {}
  bool are_planes;
  int64_t per_channel, shard_size, shards;
};

// The two sums for each shard and cell of some channels.
template <class T>
class PartialSums {
 public:
  PartialSums(const Cells& cells, int64_t channels)
      : cells_(cells),
        channels_(channels),
        width_(channels * cells.per_channel),
        values_(2 * cells.shards * width_) {}

  T* plain(int64_t shard) const { return values_.data() + 2 * shard * width_; }
  T* product(int64_t shard) const { return plain(shard) + width_; }

  void set(int64_t shard, int64_t cell, Sums sums) const {
    plain(shard)[cell] = sums.plain;
    product(shard)[cell] = sums.product;
  }

  void clear(int64_t shard, int64_t first, int64_t count) const {
    for (T* sums : {plain(shard), product(shard)})
      __builtin_memset(sums + first, 0, count * sizeof(T));
  }

  // Calls use(channel, sums) with each channel's totals, from any thread.
  template <class Use>
  void total(const Use& use) const {
    constexpr int64_t kBlock = 512;
    const int64_t spread = cells_.per_channel, block = kBlock / spread;
    parallel_for(channels_, 20.0 + cells_.shards * spread, [&](int64_t begin, int64_t end) {
      for (int64_t first = begin; first < end; first += block) {
        const int64_t count = min(block, end - first), width = count * spread;
        double plains[kBlock], products[kBlock];
        for (int64_t i = 0; i < width; ++i) plains[i] = products[i] = 0;
        for (int64_t shard = 0; shard < cells_.shards; ++shard) {
          const T *a = plain(shard) + first * spread, *b = product(shard) + first * spread;
          for (int64_t i = 0; i < width; ++i) plains[i] += a[i], products[i] += b[i];
        }
        for (int64_t channel = 0; channel < count; ++channel) {
          Sums sums;
          for (int64_t i = channel * spread; i < (channel + 1) * spread; ++i)
            sums.plain += plains[i], sums.product += products[i];
          use(first + channel, sums);
        }
      }
    });
  }

 private:
  const Cells cells_;
  const int64_t channels_, width_;
  const Scratch<T> values_;
};

template <class T>
inline T value_or(const T* values, int64_t index, int otherwise) {
  return values ? values[index] : otherwise;
}

template <class T>
inline void store_affine_grads(Sums sums, int64_t channel, T* weight_grad, T* bias_grad) {
  if (weight_grad) weight_grad[channel] = sums.product;
  if (bias_grad) bias_grad[channel] = sums.plain;
}

}  // namespace emery::EMERY_ISA::normalization

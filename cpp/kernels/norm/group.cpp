// Norms whose sets lie within one sample. A set is contiguous, and is summed and written while it
// is in the cache, so that memory is read once.

#include "kernels/norm/parts.h"

namespace emery::EMERY_ISA {
namespace {

using namespace normalization;

struct Sets : Cells {
  explicit Sets(const Norm& norm)
      : Cells(norm),
        channels(norm.channels / norm.groups),
        size(channels * norm.plane),
        // Short sets are summed several at a time, so that their divisions and roots overlap.
        batch(min(divide_up(1024, size), kLargestBatch)),
        inverse_size(1.0 / size),
        cycles(40 + 2 * kCyclesPerElement * size) {}
  static constexpr int64_t kLargestBatch = 8;
  int64_t channels, size, batch;
  double inverse_size, cycles;
};

// A weight or bias with a value for each cell.
template <class T>
class PerCell {
 public:
  PerCell(const Norm& norm, const Cells& cells, const T* given, int otherwise)
      : is_given_(given && cells.per_channel == 1),
        spread_(is_given_ ? 0 : norm.channels * cells.per_channel),
        values_(is_given_ ? given : spread_.data()) {
    if (is_given_) return;
    for (int64_t i = 0; i < cells.per_channel; ++i) {
      for (int64_t c = 0; c < norm.channels; ++c)
        spread_[c * cells.per_channel + i] = value_or(given, c, otherwise);
    }
  }
  const T* from(int64_t cell) const { return values_ + cell; }

 private:
  const bool is_given_;
  const Scratch<T> spread_;
  const T* const values_;
};

template <class T>
void measure(const Norm& norm, const Sets& sets, const T* x, Moments& moments) {
  for (T pivot = 0;; pivot = moments.mean) {
    Sums sums = sum_about<T>(pivot, x, nullptr, sets.size);
    if (!norm.centres) sums.plain = 0;
    if (settle(moments, pivot, sums, sets.inverse_size) || pivot != 0 || T(moments.mean) == 0)
      break;
  }
}

template <class T>
void forward(const Norm& norm, const T* input, const T* weight, const T* bias, Moments* moments,
             T* output) {
  const Sets sets(norm);
  const PerCell<T> weights(norm, sets, weight, 1), biases(norm, sets, bias, 0);
  const auto write = [&](int64_t set, int64_t group) {
    const int64_t first = group * sets.channels * sets.per_channel, size = sets.size,
                  plane = norm.plane;
    const T *x = input + set * size, *w = weights.from(first), *b = biases.from(first);
    T* y = output + set * size;
    if (sets.are_planes) {
      for (int64_t c = 0; c < sets.channels; ++c)
        write_plane<T>(Line<T>::forward(moments[set], w[c], b[c]), x + c * plane, nullptr,
                       y + c * plane, plane);
      return;
    }
    const Line<T> standardise = Line<T>::forward(moments[set], 1, 0);
#pragma omp simd
    for (int64_t i = 0; i < size; ++i) y[i] = standardise(x[i]) * w[i] + b[i];
  };
  parallel_for(norm.samples * norm.groups, sets.cycles, [&](int64_t begin, int64_t end) {
    for (int64_t first = begin, group = begin % norm.groups; first < end; first += sets.batch) {
      const int64_t last = min(end, first + sets.batch);
      for (int64_t set = first; set < last; ++set)
        measure(norm, sets, input + set * sets.size, moments[set]);
      for (int64_t set = first; set < last; ++set) set_scale(moments[set], norm.epsilon);
      for (int64_t set = first; set < last; ++set) {
        write(set, group);
        if (++group == norm.groups) group = 0;
      }
    }
  });
}

template <class T>
void backward(const Norm& norm, const T* input, const T* weight, const Moments* moments,
              const T* grad, T* input_grad, T* weight_grad, T* bias_grad) {
  const Sets sets(norm);
  const PerCell<T> weights(norm, sets, weight, 1);
  const PartialSums<T> partials(sets, norm.channels);
  const int64_t size = sets.size, plane = norm.plane;
  const auto means_of = [&](Sums sums) {
    return Sums{norm.centres ? sums.plain * sets.inverse_size : 0,
                sums.product * sets.inverse_size};
  };

  const auto by_planes = [&](int64_t sample, int64_t group) {
    const int64_t set = sample * norm.groups + group, first = group * sets.channels;
    const T *x = input + set * size, *g = grad + set * size, *w = weights.from(first);
    const T pivot = Centre<T>(moments[set]).pivot;
    Sums total;
    for (int64_t c = 0; c < sets.channels; ++c) {
      const Sums sums =
          standardised<T>(sum_about(pivot, x + c * plane, g + c * plane, plane), moments[set]);
      partials.set(sample, first + c, sums);
      total.plain += w[c] * sums.plain, total.product += w[c] * sums.product;
    }
    for (int64_t c = 0, at = 0; c < sets.channels; ++c, at += plane)
      write_plane(Line<T>::backward(moments[set], means_of(total), w[c]), x + at, g + at,
                  input_grad + set * size + at, plane);
  };

  const auto by_elements = [&](int64_t shard, int64_t group) {
    const T* w = weights.from(group * size);
    T *plain = partials.plain(shard) + group * size,
      *product = partials.product(shard) + group * size;
    partials.clear(shard, group * size, size);
    const int64_t end = min(norm.samples, (shard + 1) * sets.shard_size);
    for (int64_t first = shard * sets.shard_size; first < end; first += sets.batch) {
      const int64_t count = min(sets.batch, end - first);
      Line<T> lines[Sets::kLargestBatch];
      for (int64_t k = 0; k < count; ++k) {
        const int64_t set = (first + k) * norm.groups + group;
        const T *x = input + set * size, *g = grad + set * size,
                pivot = Centre<T>(moments[set]).pivot;
        const Sums sums = sum_terms<T>(size, [=](int64_t i, auto read) {
          return Pair<Vec<T>>{read(g + i) * read(w + i), read(x + i) - pivot};
        });
        lines[k] =
            Line<T>::backward(moments[set], means_of(standardised<T>(sums, moments[set])), 1);
      }
      for (int64_t k = 0; k < count; ++k) {
        const int64_t set = (first + k) * norm.groups + group;
        const T *x = input + set * size, *g = grad + set * size;
        T* result = input_grad + set * size;
        const Line<T> line = lines[k], standardise = Line<T>::forward(moments[set], 1, 0);
#pragma omp simd
        for (int64_t i = 0; i < size; ++i) {
          const T value = x[i], slope = g[i];
          plain[i] += slope;
          product[i] += slope * standardise(value);
          result[i] = line(value, slope * w[i]);
        }
      }
    }
  };

  const double cycles = 1.5 * sets.cycles * min(sets.shard_size, norm.samples);
  parallel_for(sets.shards * norm.groups, cycles, [&](int64_t begin, int64_t end) {
    for (int64_t item = begin; item < end; ++item) {
      const int64_t shard = item / norm.groups, group = item % norm.groups;
      sets.are_planes ? by_planes(shard, group) : by_elements(shard, group);
    }
  });
  if (!weight_grad && !bias_grad) return;
  partials.total(
      [&](int64_t c, Sums sums) { store_affine_grads(sums, c, weight_grad, bias_grad); });
}

template <class T>
constexpr GroupNormKernels<T> kKernels = {{forward<T>, backward<T>}};

}  // namespace

EMERY_EXPORT_REAL(GroupNormKernels, kKernels)

}  // namespace emery::EMERY_ISA

// Norms whose sets are channels, across the batch.

#include "kernels/norm/parts.h"

namespace emery::EMERY_ISA {
namespace {

using namespace normalization;

// Some channels of every sample, few enough to stay in the cache between summing and writing.
// Threads share a slab by samples, as they do the convolutions around it.
template <class T>
class Slab {
 public:
  Slab(const Norm& norm, int64_t first, int64_t channels)
      : first(first),
        last(first + channels),
        norm_(norm),
        cells_(norm),
        width_(channels * cells_.per_channel),
        lines_(4 * width_) {}

  // Gives each of a channel's cells its pivot, for summing, or its whole line, for writing.
  void set(int64_t channel, Line<T> line) const {
    T* cell = lines_.data() + (channel - first) * cells_.per_channel;
    for (const T* end = cell + cells_.per_channel; cell < end; ++cell) {
      cell[0] = line.pivot, cell[width_] = line.slope;
      cell[2 * width_] = line.shift, cell[3 * width_] = line.gain;
    }
  }

  T pivot(int64_t channel) const { return lines_[(channel - first) * cells_.per_channel]; }

  // Calls use(channel, sums), from any thread. `grad` may be null.
  template <class Use>
  void sum(const T* input, const T* grad, const Use& use) const {
    const PartialSums<T> partials(cells_, last - first);
    for_each_run([&](int64_t shard, int64_t sample, int64_t cell, int64_t count, int64_t at) {
      const T *x = input + at, *g = grad ? grad + at : nullptr, *pivots = lines_.data() + cell;
      if (cells_.are_planes) {
        for (int64_t i = 0, size = norm_.plane; i < count; ++i)
          partials.set(shard, cell + i,
                       sum_about(pivots[i], x + i * size, g ? g + i * size : g, size));
        return;
      }
      if (sample == 0) partials.clear(shard, cell, count);
      T *plain = partials.plain(shard) + cell, *product = partials.product(shard) + cell;
#pragma omp simd
      for (int64_t i = 0; i < count; ++i) {
        const T deviation = x[i] - pivots[i], a = g ? g[i] : deviation;
        plain[i] += a;
        product[i] += a * deviation;
      }
    });
    partials.total([&](int64_t channel, Sums sums) { use(first + channel, sums); });
  }

  void write(const T* input, const T* grad, T* output) const {
    for_each_run([&](int64_t, int64_t, int64_t cell, int64_t count, int64_t at) {
      const auto line_at = [lines = lines_.data() + cell, width = width_](int64_t i) {
        return Line<T>{lines[i], lines[width + i], lines[2 * width + i], lines[3 * width + i]};
      };
      if (!cells_.are_planes)
        return write_lines(line_at, input + at, grad ? grad + at : grad, output + at, count);
      for (int64_t i = 0, size = norm_.plane; i < count; ++i, at += size)
        write_line(line_at(i), input + at, grad ? grad + at : grad, output + at, size);
    });
  }

  const int64_t first, last;

 private:
  // Calls body(shard, sample within it, first cell, cells, offset of their first element).
  template <class Body>
  void for_each_run(const Body& body) const {
    // A strip of short cells keeps its sums and coefficients in the L1 cache.
    constexpr int64_t kStripElements = 1024;
    const int64_t cell_size = norm_.plane / cells_.per_channel;
    const int64_t strip = min(width_, divide_up(kStripElements, cell_size));
    const int64_t strips = divide_up(width_, strip), size = cells_.shard_size;
    const double cycles = min(size, norm_.samples) * (10 + kCyclesPerElement * strip * cell_size);
    parallel_for(cells_.shards * strips, cycles, [&](int64_t begin, int64_t end) {
      for (int64_t item = begin; item < end; ++item) {
        const int64_t shard = item / strips, cell = item % strips * strip;
        const int64_t count = min(strip, width_ - cell),
                      samples = min(size, norm_.samples - shard * size);
        for (int64_t sample = 0; sample < samples; ++sample) {
          const int64_t plane = (shard * size + sample) * norm_.channels + first;
          body(shard, sample, cell, count, plane * norm_.plane + cell * cell_size);
        }
      }
    });
  }

  const Norm norm_;
  const Cells cells_;
  const int64_t width_;
  const Scratch<T> lines_;  // Each of a Line's four fields, for every cell.
};

template <class T, class Body>
void for_each_slab(const Norm& norm, const Body& body) {
  // Input and gradient should fit a few cores' share of the L3 cache, but a sample's part must stay
  // long enough for the prefetcher.
  constexpr int64_t kSlabBytes = 2 << 20, kShortestRunBytes = 16 << 10;
  const int64_t run_bytes = max(kSlabBytes / norm.samples, kShortestRunBytes);
  const int64_t channels =
      norm.measures ? divide_up(run_bytes, norm.plane * sizeof(T)) : norm.channels;
  for (int64_t first = 0; first < norm.channels; first += channels)
    body(Slab<T>(norm, first, min(channels, norm.channels - first)));
}

// The mean of a few scattered elements is nearly always close enough to the channel's.
template <class T>
T guess_mean(const Norm& norm, const T* input, int64_t channel) {
  constexpr int kProbes = 4;
  T mean = 0;
  for (int probe = 1; probe < 2 * kProbes; probe += 2) {
    const int64_t sample = norm.samples * probe / (2 * kProbes);
    const int64_t place = norm.plane * probe / (2 * kProbes + 1);
    mean += input[(sample * norm.channels + channel) * norm.plane + place] / kProbes;
  }
  return mean;
}

template <class T>
void measure(const Norm& norm, const Slab<T>& slab, const T* input, Moments* moments) {
  const double inverse_count = 1.0 / (norm.samples * norm.plane);
  for (int64_t c = slab.first; c < slab.last; ++c) slab.set(c, {guess_mean(norm, input, c)});
  bool settled = false;
  for (int attempt = 0; attempt < 2 && !settled; ++attempt) {
    settled = true;
    slab.sum(input, nullptr, [&](int64_t c, Sums sums) {
      if (settle(moments[c], slab.pivot(c), sums, inverse_count)) return;
      slab.set(c, {static_cast<T>(moments[c].mean)});
      __atomic_store_n(&settled, false, __ATOMIC_RELAXED);
    });
  }
}

template <class T>
void forward(const Norm& norm, const T* input, const T* weight, const T* bias, Moments* moments,
             T* output) {
  for_each_slab<T>(norm, [&](const Slab<T>& slab) {
    if (norm.measures) measure(norm, slab, input, moments);
    for (int64_t c = slab.first; c < slab.last; ++c) {
      set_scale(moments[c], norm.epsilon);
      slab.set(c, Line<T>::forward(moments[c], value_or(weight, c, 1), value_or(bias, c, 0)));
    }
    slab.write(input, nullptr, output);
  });
}

template <class T>
void backward(const Norm& norm, const T* input, const T* weight, const Moments* moments,
              const T* grad, T* input_grad, T* weight_grad, T* bias_grad) {
  const double inverse_count = 1.0 / (norm.samples * norm.plane);
  for_each_slab<T>(norm, [&](const Slab<T>& slab) {
    if (norm.measures || weight_grad || bias_grad) {
      for (int64_t c = slab.first; c < slab.last; ++c) slab.set(c, {Centre<T>(moments[c]).pivot});
      slab.sum(input, grad, [&](int64_t c, Sums sums) {
        sums = standardised<T>(sums, moments[c]);
        store_affine_grads(sums, c, weight_grad, bias_grad);
        const double gain = value_or(weight, c, 1), share = gain * inverse_count;
        slab.set(c,
                 Line<T>::backward(moments[c], {sums.plain * share, sums.product * share}, gain));
      });
    }
    if (norm.measures) return slab.write(input, grad, input_grad);
    for (int64_t c = slab.first; c < slab.last; ++c)
      slab.set(c, {.slope = static_cast<T>(moments[c].scale * value_or(weight, c, 1))});
    slab.write(grad, nullptr, input_grad);
  });
}

template <class T>
constexpr BatchNormKernels<T> kKernels = {{forward<T>, backward<T>}};

}  // namespace

EMERY_EXPORT_REAL(BatchNormKernels, kKernels)

}  // namespace emery::EMERY_ISA

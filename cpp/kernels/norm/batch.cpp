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
    for_each_block([&](const Block& block) {
      const T *x = input + block.offset, *g = grad ? grad + block.offset : nullptr;
      const T* pivots = lines_.data() + block.cell;
      if (cells_.are_planes) {
        for (int64_t i = 0, at = 0; i < block.cells; ++i, at += norm_.plane)
          partials.set(block.shard, block.cell + i,
                       sum_about(pivots[i], x + at, g ? g + at : g, norm_.plane));
        return;
      }
      partials.clear(block.shard, block.cell, block.cells);
      T *plain = partials.plain(block.shard) + block.cell,
        *product = partials.product(block.shard) + block.cell;
      for_each_vector(block, [=](int64_t i, auto rows, auto read, auto write) {
        const Vec<T> pivot = read(pivots + i);
        Vec<T> a = read(plain + i), b = read(product + i);
        rows([&](int64_t at) {
          const Vec<T> deviation = read(x + at) - pivot, term = g ? read(g + at) : deviation;
          a += term;
          b += term * deviation;
        });
        write(plain + i, a);
        write(product + i, b);
      });
    });
    partials.total([&](int64_t channel, Sums sums) { use(first + channel, sums); });
  }

  void write(const T* input, const T* grad, T* output) const {
    for_each_block([&](const Block& block) {
      const T *x = input + block.offset, *g = grad ? grad + block.offset : nullptr;
      T* const y = output + block.offset;
      const T* const lines = lines_.data() + block.cell;
      const int64_t width = width_;
      if (cells_.are_planes) {
        for (int64_t i = 0, at = 0; i < block.cells; ++i, at += norm_.plane) {
          const Line<T> line{lines[i], lines[width + i], lines[2 * width + i],
                             lines[3 * width + i]};
          write_plane(line, x + at, g ? g + at : g, y + at, norm_.plane);
        }
        return;
      }
      for_each_vector(block, [=](int64_t i, auto rows, auto read, auto write) {
        const Line<Vec<T>> line{read(lines + i), read(lines + width + i),
                                read(lines + 2 * width + i), read(lines + 3 * width + i)};
        rows([&](int64_t at) {
          write(y + at, g ? line(read(x + at), read(g + at)) : line(read(x + at)));
        });
      });
    });
  }

  const int64_t first, last;

 private:
  // Some cells of a shard's samples, whose first element is at `offset`.
  struct Block {
    int64_t shard, samples, cell, cells, offset;
  };

  template <class Body>
  void for_each_block(const Body& body) const {
    // A strip of short cells keeps its sums and coefficients in the L1 cache.
    constexpr int64_t kStripElements = 1024;
    const int64_t cell_size = norm_.plane / cells_.per_channel, size = cells_.shard_size;
    const int64_t strip =
        cells_.are_planes ? divide_up(4 * kStripElements, cell_size) : kStripElements;
    const int64_t strips = divide_up(width_, strip);
    const double cycles =
        min(size, norm_.samples) * (10 + kCyclesPerElement * width_ * cell_size / strips);
    parallel_for(cells_.shards * strips, cycles, [&](int64_t begin, int64_t end) {
      for (int64_t item = begin; item < end; ++item) {
        const int64_t shard = item / strips, sample = shard * size, cell = item % strips * strip;
        body(Block{shard, min(size, norm_.samples - sample), cell, min(strip, width_ - cell),
                   (sample * norm_.channels + first) * norm_.plane + cell * cell_size});
      }
    });
  }

  // For cells of one element. Calls body(cell, rows, read, write) for each vector of cells and few
  // samples, where rows(f) calls f with that vector's offset in each of those samples.
  template <class Body>
  [[gnu::always_inline]] void for_each_vector(const Block& block, const Body& body) const {
    constexpr int kRows = 4;  // Rows a power of two apart compete for the ways of one cache set.
    const int64_t stride = norm_.channels * norm_.plane, cells = block.cells;
    const auto sweep = [&]<int Rows>(int64_t sample) {
      const auto rows_at = [=](int64_t i) {
        return [=](const auto& visit) {
#pragma GCC unroll 4
          for (int row = 0; row < Rows; ++row) visit((sample + row) * stride + i);
        };
      };
      int64_t i = 0;
      for (; i + kLanes<T> <= cells; i += kLanes<T>)
        body(
            i, rows_at(i), [](const T* at) { return load(at); },
            [](T* at, Vec<T> v) { store(at, v); });
      if (const int rest = static_cast<int>(cells - i)) {
        body(
            i, rows_at(i), [rest](const T* at) { return load_first(at, rest); },
            [rest](T* at, Vec<T> v) { store_first(at, v, rest); });
      }
    };
    int64_t sample = 0;
    for (; sample + kRows <= block.samples; sample += kRows)
      sweep.template operator()<kRows>(sample);
    for (; sample < block.samples; ++sample) sweep.template operator()<1>(sample);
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

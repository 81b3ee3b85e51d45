#include "kernels/conv/shards.h"

#include "core/parallel.h"
#include "core/scratch.h"
#include "kernels/denormals.h"
#include "kernels/tile.h"

namespace emery::EMERY_ISA::conv {
namespace {

// Shards are added until there are this many shares. A share's size is limited, so this also
// bounds the memory for partial sums.
constexpr int64_t kWantedShares = 16;
// Several times the cost of setting up a share.
constexpr double kLeastShardCycles = 30'000;

int64_t count_shards(int64_t cells, int64_t least_cells, int64_t shares, double cycles) {
  const auto worthwhile = [&](int64_t shards) {
    return cells >= shards * least_cells &&
           cycles >= kLeastShardCycles * static_cast<double>(shards);
  };
  int64_t shards = 1;
  while (shards * shares < kWantedShares && worthwhile(2 * shards)) shards *= 2;
  return shards;
}

template <class T>
void add_partials(const T* partials, int64_t count, int64_t stride, T* sums, int64_t size) {
  const double cycles = static_cast<double>(count) / 4;
  parallel_for(size, cycles, [&](int64_t begin, int64_t end) {
    const FlushDenormals flush;
    for (int64_t partial = 0; partial < count; ++partial) {
#pragma omp simd
      for (int64_t i = begin; i < end; ++i) sums[i] += partials[partial * stride + i];
    }
  });
}

}  // namespace

template <class T>
void sum_shards(const Pass& pass, const GradientArrays<T>& arrays, const Grid& grid,
                ShardLimits limits, double cycles, FunctionRef<void(const Share<T>&)> compute) {
  const Index per_vector = pass.per_vector<T>();
  const int64_t groups = divide_up(pass.groups, per_vector.group);
  const int64_t panel = kTileVectors * per_vector.channel;
  Split sources(pass.sources, limits.sources, per_vector.channel);
  Split targets(pass.targets, limits.targets, panel);
  const auto shares = [&] { return groups * sources.count * targets.count; };
  const int64_t wanted = count_shards(grid.cells(), limits.cells, shares(), cycles);
  const Blocks blocks = Blocks::balanced(grid, wanted);
  const int64_t shards = min(wanted, blocks.count());

  for (const int threads = threads_for(cycles); parts_to_balance(shards * shares(), threads) > 1;) {
    if (targets.size > panel && targets.size >= sources.size) {
      targets = Split(pass.targets, round_up(targets.size / 2, panel), panel);
    } else if (sources.size > per_vector.channel) {
      sources =
          Split(pass.sources, round_up(sources.size / 2, per_vector.channel), per_vector.channel);
    } else {
      break;
    }
  }

  // The first shard writes the result itself.
  const int64_t biases = pass.groups * pass.targets, weights = biases * pass.sources * pass.taps();
  const int64_t stride = round_up(weights + biases, kLanes<T>);
  const Scratch<T> partials((shards - 1) * stride);
  const int64_t items = shards * shares();
  parallel_for(items, cycles / static_cast<double>(items), [&](int64_t begin, int64_t end) {
    const FlushDenormals flush;
    for (int64_t item = begin; item < end; ++item) {
      const int64_t shard = item / shares(), part = item % shares() / groups;
      Share<T> share{.batch = blocks,
                     .blocks = blocks.part(shards, shard),
                     .group = item % groups * per_vector.group,
                     .sources = sources[part % sources.count],
                     .targets = targets[part / sources.count],
                     .arrays = arrays};
      if (shard > 0) {
        share.arrays.grad_weight = partials.data() + (shard - 1) * stride;
        share.arrays.grad_bias = share.arrays.grad_weight + weights;
      }
      if (!arrays.grad_bias || share.sources.first > 0) share.arrays.grad_bias = nullptr;
      compute(share);
    }
  });
  if (shards == 1) return;
  add_partials(partials.data(), shards - 1, stride, arrays.grad_weight, weights);
  if (arrays.grad_bias) {
    add_partials(partials.data() + weights, shards - 1, stride, arrays.grad_bias, biases);
  }
}

template void sum_shards(const Pass&, const GradientArrays<float>&, const Grid&, ShardLimits,
                         double, FunctionRef<void(const Share<float>&)>);
template void sum_shards(const Pass&, const GradientArrays<double>&, const Grid&, ShardLimits,
                         double, FunctionRef<void(const Share<double>&)>);

}  // namespace emery::EMERY_ISA::conv

#pragma once

// A weight gradient is a sum over the batch. It is cut into shards by shape alone and the shards
// are added in order, so its bits do not depend on the thread count. Cutting it by channels changes
// no sum, so that is done as the threads require.

#include "core/function_ref.h"
#include "kernels/conv/window.h"

namespace emery::EMERY_ISA::conv {

struct ShardLimits {
  int64_t sources, targets;  // The most channels in one share.
  int64_t cells;             // The fewest that repay a shard's own copy of the result.
};

// One thread's task: to write these channels' sums over these blocks to `arrays`.
template <class T>
struct Share {
  const Blocks& batch;
  Range blocks;
  int64_t group;
  Range sources, targets;
  GradientArrays<T> arrays;
};

// A share's bias gradient, summed from the windows that were gathered for the weight gradient.
template <class T>
class BiasSums {
 public:
  BiasSums(const Pass& pass, const Share<T>& share)
      : planes_(pass.bias_planes(share.arrays.grad_bias)),
        first_{0, share.group, share.targets.first},
        per_vector_(pass.per_vector<T>().channel),
        vectors_(planes_.data ? divide_up(share.targets.count, per_vector_) : 0),
        sums_(vectors_ * kLanes<T>) {
    for (int64_t i = 0; i < vectors_ * kLanes<T>; ++i) sums_[i] = 0;
  }

  // Adds vector `index` of the window to the share's target vector `target`.
  void add(int64_t target, const Window<T>& window, int64_t index) {
    if (!planes_.data) return;
    T* sum = sums_.data() + target * kLanes<T>;
    store(sum, load(sum) + window.sum(index));
  }

  void write() const {
    Index target = first_;
    for (int64_t v = 0; v < vectors_; ++v, target.channel += per_vector_) {
      scatter_one(load(sums_.data() + v * kLanes<T>), planes_.bundle(target));
    }
  }

 private:
  Planes<T> planes_;
  Index first_;
  int64_t per_vector_, vectors_;
  Scratch<T> sums_;
};

template <class T>
void sum_shards(const Pass& pass, const GradientArrays<T>& arrays, const Grid& grid,
                ShardLimits limits, double cycles, FunctionRef<void(const Share<T>&)> compute);

}  // namespace emery::EMERY_ISA::conv

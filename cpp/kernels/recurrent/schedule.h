#pragma once

// How threads share the steps of a layer. No choice made here changes a result's bits.

#include "core/function_ref.h"
#include "kernels/recurrent.h"

namespace emery::EMERY_ISA::recurrent {

// The most rows in a part. With the widest slab their sums still fit in the level 2 cache.
inline constexpr int64_t kMostRows = 48, kWidestSlab = 256;

// What a layer may count on of the shared cache.
inline constexpr int64_t kLevel3Bytes = 8 << 20;

// Some sequences and one slab of their units, at the `turn`th step that a direction takes.
struct Part {
  int64_t direction, turn, first, last, slab;
};

// What a step multiplies by.
struct StepWeights {
  int64_t count, item_size, slab_unit;
  bool packed;
};

// Either each thread takes some sequences in one direction from start to finish, and reads all the
// weights at every step; or the threads take a slab of units each, keep only its weights in their
// caches, and meet after every step. Unpacked weights leave the threads to the matrix product.
class Schedule {
 public:
  Schedule(const RecurrentShape& shape, const StepWeights& weights);

  int64_t slab_width() const { return slab_width_; }

  // Visits parts that cover the batch for each of `turns` turns. A sequence's units have all had
  // one turn before any has the next.
  void run(int64_t turns, FunctionRef<void(const Part&)> visit) const;

 private:
  int64_t first_sequence(int64_t group) const;

  const RecurrentShape& shape_;
  int64_t slab_width_, groups_ = 1;
  enum { kSerial, kApart, kInStep } sharing_ = kSerial;
  double step_cycles_;
};

}  // namespace emery::EMERY_ISA::recurrent

#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>
#include <vector>

#include "learn/trees/batches.h"

namespace emery::trees {

// SplitMix64. Each tree has a stream of its own, so threads may grow trees in any order.
class RandomStream {
 public:
  explicit RandomStream(uint64_t seed) : state_(seed) {}

  // In [0, 1).
  double uniform() {
    uint64_t bits = state_ += 0x9e3779b97f4a7c15;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
    return static_cast<int64_t>((bits ^ bits >> 31) >> 11) * 0x1p-53;
  }

  int64_t below(int64_t bound) { return static_cast<int64_t>(uniform() * bound); }

  // Draws one of the items from `drawn` on, and moves it there: a step of Fisher and Yates'
  // shuffle.
  int64_t draw_next(std::vector<int64_t>& items, int64_t drawn) {
    std::swap(items[drawn], items[drawn + below(std::ssize(items) - drawn)]);
    return items[drawn];
  }

 private:
  uint64_t state_;
};

// Moves the rows for which goes_left(index in `rows`) holds to the front, and counts them. Both
// sides keep their order, so that a node reads its columns in the order of memory.
template <class GoesLeft>
int64_t partition_rows(uint32_t* rows, int64_t count, uint32_t* spare, GoesLeft goes_left) {
  constexpr int64_t kBlock = 512;
  int64_t left = 0;
  for (int64_t first = 0; first < count; first += kBlock) {
    // A loop of their own lets the tests' cache misses overlap.
    const int64_t size = std::min(kBlock, count - first);
    bool is_left[kBlock];
    for (int64_t i = 0; i < size; ++i) is_left[i] = goes_left(first + i);
    for_each_fetched(
        size, [&](int64_t i) { return is_left[i]; },
        [&](int64_t i, bool moves) {
          rows[left] = spare[first + i - left] = rows[first + i];
          left += moves;
        });
  }
  std::copy_n(spare, count - left, rows + left);
  return left;
}

}  // namespace emery::trees

#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "learn/split_mix.h"
#include "learn/trees/batches.h"

namespace emery::trees {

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

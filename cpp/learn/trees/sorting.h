#pragma once

#include <cstdint>
#include <vector>

namespace emery::trees {

struct Keyed {
  uint32_t key, position;
};

// Sorts without comparisons that branch, and keeps its memory from call to call.
class KeySorter {
 public:
  // The keys in ascending order, each with its position; equal keys keep their order. No key may
  // lie outside [low, high]. The result lasts until the next call.
  const Keyed* sort(const uint32_t* keys, int64_t count, uint32_t low, uint32_t high);

 private:
  std::vector<Keyed> sorted_, spare_;
  std::vector<uint32_t> offsets_;  // Of each item among those with its digit.
};

}  // namespace emery::trees

#pragma once

#include <atomic>
#include <cstdint>
#include <utility>
#include <vector>

namespace emery {

// Union-find that threads may share. A parent is always lower than its child, so a set's root is
// its lowest member whatever the order of the joins, and a stale parent is still an ancestor.
class ConcurrentSets {
 public:
  explicit ConcurrentSets(int32_t count) : parents_(count) {
    for (int32_t member = 0; member < count; ++member) parents_[member].store(member, kRelaxed);
  }

  int32_t find(int32_t member) {
    for (int32_t parent = parents_[member].load(kRelaxed);;) {
      const int32_t grandparent = parents_[parent].load(kRelaxed);
      if (grandparent == parent) return parent;
      parents_[member].store(grandparent, kRelaxed);
      member = parent;
      parent = grandparent;
    }
  }

  // Returns the root of the joined set.
  int32_t join(int32_t low, int32_t high) {
    while ((low = find(low)) != (high = find(high))) {
      if (high < low) std::swap(low, high);
      if (parents_[high].compare_exchange_weak(high, low, kRelaxed)) break;
    }
    return low;
  }

 private:
  static constexpr auto kRelaxed = std::memory_order_relaxed;
  std::vector<std::atomic<int32_t>> parents_;
};

}  // namespace emery

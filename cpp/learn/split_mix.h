#pragma once

#include <cstdint>
#include <span>
#include <utility>

namespace emery {

// SplitMix64. A stream costs nothing to start, so each tree, class or shard has one of its own, and
// threads may take those in any order.
class SplitMix {
 public:
  explicit SplitMix(uint64_t seed) : state_(seed) {}

  // In [0, 1).
  double uniform() { return static_cast<int64_t>(next() >> 11) * 0x1p-53; }

  int64_t below(int64_t bound) { return static_cast<int64_t>(uniform() * bound); }

  // Draws one of the items from `drawn` on, and moves it there: a step of Fisher and Yates's
  // shuffle.
  int64_t draw_next(std::span<int64_t> items, int64_t drawn) {
    std::swap(items[drawn], items[drawn + below(std::ssize(items) - drawn)]);
    return items[drawn];
  }

  void shuffle(std::span<int64_t> items) {
    for (size_t left = items.size(); left > 1; --left) {
      std::swap(items[left - 1], items[static_cast<__uint128_t>(next()) * left >> 64]);
    }
  }

 private:
  uint64_t next() {
    uint64_t bits = state_ += 0x9e3779b97f4a7c15;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
    return bits ^ bits >> 31;
  }

  uint64_t state_;
};

}  // namespace emery

#pragma once

// What the distance kernels share with those that prune their searches.

#include "kernels/simd.h"

namespace emery::EMERY_ISA {

inline constexpr int kCacheLineBytes = 64;

template <class T>
inline void prefetch_point(const T* point, int64_t features) {
  constexpr int kStep = kCacheLineBytes / sizeof(T);
  for (int64_t f = 0; f < features; f += kStep) __builtin_prefetch(point + f, 0, 2);
}

// Lists the indices below `count` that pass a test, in order, and returns how many do. Going
// through a bit mask avoids both a hard branch and a store whose address waits for each test.
template <class Test>
[[gnu::always_inline]] inline int64_t list_where(int64_t count, int32_t* list, const Test& test) {
  constexpr int kBits = 32;
  int64_t found = 0;
  for (int64_t first = 0; first < count; first += kBits) {
    const int size = static_cast<int>(min<int64_t>(kBits, count - first));
    uint32_t passed = 0;
    for (int bit = 0; bit < size; ++bit) passed |= uint32_t{test(first + bit)} << bit;
    for (; passed; passed &= passed - 1) {
      list[found++] = static_cast<int32_t>(first + __builtin_ctz(passed));
    }
  }
  return found;
}

template <class T>
inline T squared_distance(const T* x, const T* y, int64_t features) {
  constexpr int kChains = 4;  // Hides the latency of the additions.
  Vec<T> sums[kChains] = {};
  int64_t f = 0;
  for (; f + kChains * kLanes<T> <= features; f += kChains * kLanes<T>) {
#pragma GCC unroll 4
    for (int c = 0; c < kChains; ++c) {
      const Vec<T> difference = load(x + f + c * kLanes<T>) - load(y + f + c * kLanes<T>);
      sums[c] += difference * difference;
    }
  }
  Vec<T> sum = (sums[0] + sums[1]) + (sums[2] + sums[3]);
  for (; f < features; f += kLanes<T>) {
    const int count = static_cast<int>(min<int64_t>(kLanes<T>, features - f));
    const Vec<T> difference = load_first(x + f, count) - load_first(y + f, count);
    sum += difference * difference;
  }
  return sum_lanes(sum);
}

}  // namespace emery::EMERY_ISA

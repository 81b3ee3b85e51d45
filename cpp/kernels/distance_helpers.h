#pragma once

// What the distance kernels share with those that prune their searches.

#include "kernels/distance.h"
#include "kernels/lane_bits.h"

namespace emery::EMERY_ISA {

template <class T>
inline void prefetch_point(const T* point, int64_t features) {
  for (int64_t f = 0; f < features; f += kCacheLine<T>) __builtin_prefetch(point + f, 0, 2);
}

// A bit for each lane in which `values` is at most `limits`, or either is NaN.
inline uint32_t lanes_not_above(Vec<float> values, Vec<float> limits) {
  return lane_bits(~(values > limits));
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

// squares[i] = |x - targets[indices[i]]|^2 for i < Count. Meanwhile fetches the point `next`.
template <int Count, class T>
[[gnu::always_inline]] inline void measure_point(const T* x, Points<T> targets,
                                                 const int32_t* indices, T* squares,
                                                 const T* next) {
  constexpr int kChains = 2;  // Hides some of the latency of the additions.
  const T* ys[Count];
  Vec<T> sums[Count][kChains];
#pragma GCC unroll 8
  for (int i = 0; i < Count; ++i) {
    ys[i] = targets[indices[i]];
    sums[i][0] = sums[i][1] = Vec<T>{};
  }
  const auto add = [&](int64_t f, int chain, auto read) {
    const Vec<T> part = read(x + f);
#pragma GCC unroll 8
    for (int i = 0; i < Count; ++i) {
      const Vec<T> difference = part - read(ys[i] + f);
      sums[i][chain] += difference * difference;
    }
  };
  int64_t f = 0;
  for (; f + kChains * kLanes<T> <= targets.features; f += kChains * kLanes<T>) {
    prefetch_point(next + f, kChains * kLanes<T>);
#pragma GCC unroll 2
    for (int c = 0; c < kChains; ++c) add(f + c * kLanes<T>, c, [](const T* p) { return load(p); });
  }
  for (; f < targets.features; f += kLanes<T>) {
    const int count = static_cast<int>(min<int64_t>(kLanes<T>, targets.features - f));
    add(f, 0, [=](const T* p) { return load_first(p, count); });
  }
#pragma GCC unroll 8
  for (int i = 0; i < Count; ++i) squares[i] = sum_lanes(sums[i][0] + sums[i][1]);
}

}  // namespace emery::EMERY_ISA

#pragma once

#include <cstdint>

namespace emery::trees {

// Calls use(i, fetch(i)) for each i in order, but fetches several items before it uses the first.
//
// For loops that store to addresses which they have just loaded. Where the CPU may not speculate
// past a store, as under many hypervisors and sandboxes, each load waits for the addresses of all
// earlier stores, and the plain loop would run at the latency of its loads.
template <int kBatch = 8, class Fetch, class Use>
[[gnu::always_inline]] inline void for_each_fetched(int64_t count, Fetch fetch, Use use) {
  int64_t i = 0;
  for (; i + kBatch <= count; i += kBatch) {
    decltype(fetch(i)) items[kBatch];
#pragma GCC unroll 8
    for (int k = 0; k < kBatch; ++k) items[k] = fetch(i + k);
#pragma GCC unroll 8
    for (int k = 0; k < kBatch; ++k) use(i + k, items[k]);
  }
  for (; i < count; ++i) use(i, fetch(i));
}

}  // namespace emery::trees

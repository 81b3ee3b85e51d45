#pragma once

// Sums over the rows of a design whose bits do not depend on the number of threads.

#include "core/parallel.h"
#include "core/scratch.h"
#include "kernels/design.h"
#include "kernels/simd.h"

namespace emery::EMERY_ISA {

// Calls `visit` with a dense row, in whichever precision it is stored.
[[gnu::always_inline]] inline auto with_dense_row(const Design& x, int64_t row, auto visit) {
  return x.singles ? visit(x.singles + row * x.columns) : visit(x.doubles + row * x.columns);
}

inline Vec<double> load_wide(const double* source) { return load(source); }

inline Vec<double> load_wide(const float* source) {
  Vec<double> vector;
  for (int lane = 0; lane < kLanes<double>; ++lane) vector[lane] = source[lane];
  return vector;
}

// A power of two, which divides evenly among the usual teams. Each shard has far more work than
// it takes to clear and add its `size` partial sums, and all of those fit in 32 MB.
inline int64_t count_shards(int64_t rows, int64_t size, double cycles) {
  constexpr int64_t kMostShards = 32, kMostSums = 4 << 20;
  const auto affordable = static_cast<int64_t>(cycles / (16.0 * size + 20'000));
  const int64_t limit = min(min(rows, affordable), min(kMostShards, kMostSums / size));
  return int64_t{1} << (63 - __builtin_clzll(max<int64_t>(limit, 1)));
}

// `add_rows(begin, end, sums)` adds some rows' terms to `size` sums; `totals` gets those of all.
inline void sum_over_rows(int64_t rows, int64_t size, double cycles, double* totals,
                          FunctionRef<void(int64_t, int64_t, double*)> add_rows) {
  // A spare cache line keeps the threads' sums apart.
  const int64_t shards = count_shards(rows, size, cycles), stride = size + 8;
  const Scratch<double> others((shards - 1) * stride);
  parallel_for(shards, cycles / shards, [&](int64_t begin, int64_t end) {
    for (int64_t shard = begin; shard < end; ++shard) {
      double* sums = shard ? &others[(shard - 1) * stride] : totals;
      __builtin_memset(sums, 0, size * sizeof(double));
      add_rows(rows * shard / shards, rows * (shard + 1) / shards, sums);
    }
  });
  parallel_for(size, shards - 1, [&](int64_t begin, int64_t end) {
    for (int64_t shard = 1; shard < shards; ++shard) {
      for (int64_t i = begin; i < end; ++i) totals[i] += others[(shard - 1) * stride + i];
    }
  });
}

}  // namespace emery::EMERY_ISA

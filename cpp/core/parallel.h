#pragma once

#include <cstdint>

#include "core/function_ref.h"

namespace emery {

int thread_count();
void set_thread_count(int count);

// How many threads parallel_for would give to work of this many cycles, from here.
int threads_for(double cycles);

namespace detail {
// Starting a team and sharing its caches costs about this many cycles for each thread.
inline constexpr double kCyclesPerThread = 12'000;
void run_parallel(int64_t count, double cycles, FunctionRef<void(int64_t, int64_t)> body);
}  // namespace detail

// Calls body(begin, end) on disjoint ranges that cover [0, count). `cycles_per_item` is a rough
// cost, which decides whether threads are used, and whether the interpreter is unlocked and Ctrl-C
// answered. An exception from `body` is rethrown here. A nested call stays on its thread.
//
// The ranges depend on the thread count, so results must not: make each item a part of the problem
// whose bits do not depend on its neighbours, and add partial sums in item order afterwards.
// `body` may run without the interpreter's lock, so it must not copy, create or drop a Tensor.
template <class Body>
void parallel_for(int64_t count, double cycles_per_item, const Body& body) {
  if (count <= 0) return;
  const double cycles = static_cast<double>(count) * cycles_per_item;
  if (cycles < 2 * detail::kCyclesPerThread) {
    body(int64_t{0}, count);
  } else {
    detail::run_parallel(count, cycles, body);
  }
}

}  // namespace emery

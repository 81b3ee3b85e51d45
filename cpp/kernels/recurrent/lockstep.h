#pragma once

// Rounds of work that last only microseconds, where starting a team for each would cost as much.

#include <sched.h>

#include "core/function_ref.h"
#include "core/scratch.h"

namespace emery::EMERY_ISA::recurrent {

// Every item has its turn in one round before any has the next. A thread takes the same items in
// each round, so their data stay in its cache, and then any that nobody has begun. So no thread
// waits for one that has not arrived or has lost its core between rounds.
class Lockstep {
 public:
  Lockstep(int64_t rounds, int64_t items) : rounds_(rounds), items_(items), begun_(items) {
    for (int64_t item = 0; item < items; ++item) begun_[item].value = 0;
  }

  // Takes part until all rounds are done, with the items from `first` to `last` as its own.
  void join(int64_t first, int64_t last, FunctionRef<void(int64_t round, int64_t item)> work,
            FunctionRef<void(int64_t round)> between_rounds) {
    try {
      for (int64_t round; (round = current_round()) < rounds_;) {
        for (int64_t item = first; item < last; ++item) attempt(round, item, work);
        for (int64_t spins = 0; current_round() == round; ++spins) {
          for (int64_t i = items_ - 1; spins == kSpinsBeforeHelping && i >= 0; --i) {
            attempt(round, i, work);
          }
          spins < kSpinsBeforeYielding ? relax() : static_cast<void>(sched_yield());
        }
        between_rounds(round);
      }
    } catch (...) {
      __atomic_fetch_add(&finished_.value, rounds_ * items_, __ATOMIC_RELAXED);  // Ends the others.
      throw;
    }
  }

 private:
  // A spin takes some tens of nanoseconds.
  static constexpr int64_t kSpinsBeforeHelping = 32, kSpinsBeforeYielding = 2000;

  struct alignas(64) Counter {
    int64_t value;
  };

  static void relax() {
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    asm volatile("isb");
#endif
  }

  int64_t current_round() const {
    return __atomic_load_n(&finished_.value, __ATOMIC_ACQUIRE) / items_;
  }

  void attempt(int64_t round, int64_t item, FunctionRef<void(int64_t, int64_t)> work) {
    int64_t *const begun = &begun_[item].value, expected = round;
    if (__atomic_load_n(begun, __ATOMIC_RELAXED) != round ||
        !__atomic_compare_exchange_n(begun, &expected, round + 1, false, __ATOMIC_RELAXED,
                                     __ATOMIC_RELAXED)) {
      return;
    }
    work(round, item);
    __atomic_fetch_add(&finished_.value, 1, __ATOMIC_RELEASE);
  }

  const int64_t rounds_, items_;
  const Scratch<Counter> begun_;  // How many rounds each item has begun.
  Counter finished_{};            // Turns of all items.
};

}  // namespace emery::EMERY_ISA::recurrent

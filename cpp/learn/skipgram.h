#pragma once

// Skip-gram with negative sampling (Mikolov et al., 2013), whose negatives are shared across a
// window (Ji et al., 2016).

#include <cstdint>
#include <span>

#include "core/function_ref.h"

namespace emery {

struct SkipGram {
  std::span<const int32_t> corpus;  // Words by number. A negative number ends a sentence.
  int64_t words, size;
  float* weights;              // (2, words, size): the words as contexts, and then as targets.
  const double* keep_chances;  // For each word, that an occurrence is used.
  const double* noise;         // The cumulative distribution of negatives.
  int64_t window, negatives, epochs;
  bool shrinks_windows;
  double first_rate, last_rate;
  uint64_t seed;
};

// Calls report(items of the corpus) as they are done.
void train_skipgram(const SkipGram& problem, FunctionRef<void(int64_t)> report);

}  // namespace emery

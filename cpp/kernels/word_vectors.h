#pragma once

#include <cstdint>

#include "kernels/dispatch.h"

namespace emery {

struct WordVectorKernels {
  static constexpr int kTargets = 6;  // A word and the default five negatives.
  static constexpr int kPadding = 16;

  // Steps of logistic regression on the dot product of each context row with each of the first
  // `used` of kTargets target rows. The label is `first_label` for the first target, and 0 for the
  // others. Rows may repeat, and hold `size` values and then zeros up to a multiple of kPadding.
  // Unused targets are rows of zeros.
  void (*train_window)(float* const* contexts, int64_t count, float* const* targets, int used,
                       float first_label, float rate, int64_t size);
  // Gives a row the changes that its padded copies have undergone, damped as far as they agree.
  void (*merge_copies)(float* row, const float* const* copies, int count, int64_t size);
  // The cosine of each row with a vector of length 1. That of a row of zeros is 0.
  void (*cosines)(const float* rows, int64_t count, int64_t size, const float* unit, float* result);
};

}  // namespace emery

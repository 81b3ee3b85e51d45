#pragma once

#include <cstdint>

#include "kernels/dispatch.h"

namespace emery {

// A contiguous (outer, classes, inner) array. An item is one of its outer * inner distributions.
struct ClassShape {
  int64_t outer, classes, inner;
};

// An item's log-probabilities are (score - peak) - log_sum. Adding the two first would lose the
// digits of log_sum when the scores are far from zero.
template <class T>
struct Normalisers {
  T *peak, *log_sum;
};

// No size may be zero.
template <class T>
struct SoftmaxKernels {
  void (*forward)(ClassShape shape, bool log, const T* scores, T* output);
  void (*backward)(ClassShape shape, bool log, const T* output, const T* grad, T* result);

  // Given `class_weights`, also puts each item's weighted sum of log-probabilities in `spread`.
  void (*normalise)(ClassShape shape, const T* scores, Normalisers<T> normalisers,
                    const T* class_weights, T* spread);
  // result = probability * scale[item], less spread_scale[item] * class_weights[class] if given.
  void (*scaled_probabilities)(ClassShape shape, const T* scores, Normalisers<T> normalisers,
                               const T* scale, const T* class_weights, const T* spread_scale,
                               T* result);
};

#ifdef EMERY_ISA
namespace EMERY_ISA {
// For other kernels.
template <>
const SoftmaxKernels<float>& table<SoftmaxKernels<float>>();
template <>
const SoftmaxKernels<double>& table<SoftmaxKernels<double>>();
}  // namespace EMERY_ISA
#endif

}  // namespace emery

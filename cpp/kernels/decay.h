#pragma once

#include "kernels/math.h"

namespace emery::EMERY_ISA::math {

// e^(rate x), where that is at most about 1, and zero where it would be denormal. In single
// precision it is within 2e-7 rather than a few ulp, which suits weights and halves the work.
template <class T>
EMERY_INLINE T decay(T x, T rate = 1) {
  if constexpr (kSingle<T>) {
    constexpr auto minimax = [](int k) {
      constexpr float kFit[] = {1,           0.693147f, 0.24022242f, 0.055507336f, 0.009671513f,
                                0.001326473f};
      return kFit[k];
    };
    constexpr T kBias = kRounder<T> + kExponentBias<T>;
    const T power = max(x * (rate * std::numbers::log2e_v<T>), T{-kExponentBias<T>});
    const T biased = power + kBias;
    return from_bits<T>(to_bits(biased) << kMantissaBits<T>) *
           series<6, minimax>(power - (biased - kBias));
  } else {
    return quick_exp(rate * x);
  }
}

}  // namespace emery::EMERY_ISA::math

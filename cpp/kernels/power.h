#pragma once

// x^y for a positive, finite x, in the manner of math.h.

#include "kernels/math.h"

namespace emery::EMERY_ISA::math {

// For a finite y, within 3 ulp.
EMERY_INLINE float positive_power(float x, float y) {
  float exponent;
  const float m = split_exponent(x, exponent);
  // The logarithm's error is multiplied by y, so it needs more than single precision.
  const double z = y * log_of_split<5, double>(m, exponent);
  // Rounding z up must not overflow a result that fits.
  constexpr float kLogOfLargest = 88.72283f;
  const float rounded = min(static_cast<float>(z), kLogOfLargest), result = exp(rounded);
  return std::abs(rounded) < 200 ? result * (1 + static_cast<float>(z - rounded)) : result;
}

// The first 26 bits, so that the product of two such numbers is exact.
EMERY_INLINE double leading_half(double x) { return from_bits<double>(to_bits(x) >> 27 << 27); }

// Beyond this, the logarithm below is too coarse and callers use the C library.
inline constexpr double kLargestExponent = 32;

// Within 1 ulp, and exact where the power is. Each step keeps a high and a low part.
EMERY_INLINE double positive_power(double x, double y) {
  double exponent;
  const double m = split_exponent(x, exponent), f = m - 1, inverse = 1 / (m + 1);
  const double s_high = leading_half(f * inverse), f_high = leading_half(f);
  const double s_low = (((f - 2 * s_high) - s_high * f_high) - s_high * (f - f_high)) * inverse;
  const double s = s_high + s_low, square = s * s, whole = exponent * kLn2High<double>;
  constexpr auto atanh = [](int k) { return 2.0 / (2 * k + 3); };
  const double rest =
      s * square * series<11, atanh>(square) + (2 * s_low + exponent * kLn2Low<double>);
  const double log_high = leading_half(whole + 2 * s_high + rest);
  const double log_low = ((whole - log_high) + 2 * s_high) + rest, y_high = leading_half(y);

  const double z_high = min(max(y_high * log_high, -750.0), 750.0);
  const double n = nearest_whole(z_high * std::numbers::log2e), half = nearest_whole(n / 2);
  const double r_high = z_high - n * kLn2High<double>;
  const double r_low = ((y - y_high) * log_high + y * log_low) - n * kLn2Low<double>;
  const double r = r_high + r_low, sum = 1 + r_high;
  constexpr auto taylor = [](int k) { return inverse_factorial(k + 2); };
  const double low = ((1 - sum) + r_high + r_low) + r * r * series<12, taylor>(r);
  return (sum + low) * power_of_two(half) * power_of_two(n - half);
}

}  // namespace emery::EMERY_ISA::math

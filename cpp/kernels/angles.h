#pragma once

// Trigonometric functions and their inverses, in the manner of math.h.

#include "kernels/math.h"

namespace emery::EMERY_ISA::math {

// Beyond this, sine() and tangent() lose accuracy and callers use the C library.
inline constexpr double kLargestAngle = 1e6;

// x - turns pi. Pi comes in three parts, of which the first two multiply exactly.
EMERY_INLINE double minus_half_turns(double x, double turns) {
  return ((x - turns * 0x1.921fb544p+1) - turns * 0x1.0b4611a6p-33) - turns * 0x1.3198a2e037073p-68;
}

// sin x, or cos x if Cosine, within 3 ulp.
template <bool Cosine, class T>
EMERY_INLINE T sine(T x) {
  // x = r + (n - 1/2) pi for the cosine, and r + n pi for the sine.
  const double rounded = (x * std::numbers::inv_pi + (Cosine ? 0.5 : 0)) + kRounder<double>;
  const double r = minus_half_turns(x, (rounded - kRounder<double>)-(Cosine ? 0.5 : 0));
  return small_sine(static_cast<T>(from_bits<double>(to_bits(r) ^ (to_bits(rounded) << 63))));
}

// The size of the coefficient of x^k in the Pade approximant of tan x of this order: odd powers are
// in its numerator, and even ones in its denominator.
constexpr double tangent_coefficient(int order, int k) {
  return k == 0 ? 1
                : tangent_coefficient(order, k - 1) * 2 * (order - k + 1) / k / (2 * order - k + 1);
}

// Within 4 ulp.
template <class T>
EMERY_INLINE T tangent(T x) {
  constexpr int kOrder = kSingle<T> ? 5 : 9;
  constexpr auto odd = [](int k) { return tangent_coefficient(kOrder, 2 * k + 3); };
  constexpr auto even = [](int k) { return tangent_coefficient(kOrder, 2 * k); };
  const T quarters = nearest_whole(x * (2 * std::numbers::inv_pi_v<T>)), turns = quarters / 2;
  const T r = static_cast<T>(minus_half_turns(x, turns)), square = -r * r;
  const T rise = r * (1 + square * series<kOrder / 2, odd>(square)),
          run = series<kOrder / 2 + 1, even>(square);
  const bool is_flat = nearest_whole(turns) == turns;
  return (is_flat ? rise : -run) / (is_flat ? run : rise);
}

constexpr double arcsine_coefficient(int k) {
  return k == 0 ? 1
                : arcsine_coefficient(k - 1) * (2 * k - 1) * (2 * k - 1) / (2 * k * (2 * k + 1));
}

// asin x, or acos x if Cosine, within 4 ulp. Past 1/2 it uses acos x = 2 asin sqrt((1 - x) / 2).
template <bool Cosine, class T>
EMERY_INLINE T arcsine(T x) {
  constexpr T kPi = std::numbers::pi_v<T>;
  constexpr auto taylor = [](int k) { return arcsine_coefficient(k + 1); };
  const bool is_far = std::abs(x) > T{0.5};
  const T square = is_far ? (1 - std::abs(x)) / 2 : x * x, root = std::sqrt(square);
  const T z = is_far ? root : x;
  const T angle = z + z * square * series<kSingle<T> ? 9 : 23, taylor>(square);
  if constexpr (Cosine) {
    return is_far ? (x < 0 ? kPi - 2 * angle : 2 * angle) : kPi / 2 - angle;
  } else {
    return std::copysign(is_far ? kPi / 2 - 2 * angle : angle, x);
  }
}

// The angle of the point (x, y), within 4 ulp.
template <class T>
EMERY_INLINE T atan2(T y, T x) {
  constexpr T kPi = std::numbers::pi_v<T>;
  const T across = std::abs(x), up = std::abs(y);
  const T quotient = (up < across ? up : across) / (up < across ? across : up);
  const T ratio = up == across ? (up == 0 ? T{0} : T{1}) : quotient;
  // Past tan(pi / 8), turn back by pi / 4 to where the series is short.
  const bool turns = ratio > std::numbers::sqrt2_v<T> - 1;
  const T z = turns ? (ratio - 1) / (ratio + 1) : ratio, square = z * z;
  constexpr auto taylor = [](int k) { return (k % 2 ? 1.0 : -1.0) / (2 * k + 3); };
  const T octant =
      (turns ? kPi / 4 : T{0}) + (z + z * square * series<kSingle<T> ? 8 : 19, taylor>(square));
  const T quadrant = up > across ? kPi / 2 - octant : octant;
  return std::copysign(std::copysign(T{1}, x) < 0 ? kPi - quadrant : quadrant, y);
}

}  // namespace emery::EMERY_ISA::math

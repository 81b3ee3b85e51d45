#pragma once

// Elementary functions of one float or double, without branches or calls, so that an `omp simd`
// loop over them is vectorised. NaN passes through all of them. The error bounds are tested.

#include <cmath>
#include <cstdint>
#include <limits>
#include <numbers>
#include <type_traits>

#include "kernels/simd.h"

#define EMERY_INLINE [[gnu::always_inline]] inline

namespace emery::EMERY_ISA::math {

template <class T>
inline constexpr bool kSingle = sizeof(T) == 4;
template <class T>
using Bits = std::conditional_t<kSingle<T>, uint32_t, uint64_t>;
template <class T>
inline constexpr int kMantissaBits = std::numeric_limits<T>::digits - 1;
template <class T>
inline constexpr int kExponentBias = std::numeric_limits<T>::max_exponent - 1;
template <class T>
inline constexpr T kInfinity = std::numeric_limits<T>::infinity();
template <class T>
inline constexpr T kNaN = std::numeric_limits<T>::quiet_NaN();

// Adding this rounds to a whole number, and leaves that number in the low bits of the sum.
template <class T>
inline constexpr T kRounder = static_cast<T>(Bits<T>{3} << (kMantissaBits<T> - 1));

// ln 2 in two parts. The first is short enough for its product with any exponent to be exact.
template <class T>
inline constexpr T kLn2High = kSingle<T> ? 0x1.62e4p-1 : 0x1.62e42feep-1;
template <class T>
inline constexpr T kLn2Low = kSingle<T> ? 0x1.7f7d1cp-20 : 0x1.a39ef35793c76p-33;

template <class T>
EMERY_INLINE Bits<T> to_bits(T value) {
  return __builtin_bit_cast(Bits<T>, value);
}

template <class T>
EMERY_INLINE T from_bits(Bits<T> bits) {
  return __builtin_bit_cast(T, bits);
}

template <class T>
EMERY_INLINE T nearest_whole(T value) {
  return (value + kRounder<T>)-kRounder<T>;
}

// 2^n for a whole n within the normal range.
template <class T>
EMERY_INLINE T power_of_two(T n) {
  return from_bits<T>(to_bits(n + (kRounder<T> + kExponentBias<T>)) << kMantissaBits<T>);
}

// The sum of coefficient(k) x^k for k from First to below Terms, divided by x^First.
template <int Terms, auto coefficient, int First = 0, class T>
EMERY_INLINE T series(T x) {
  constexpr T kLowest = static_cast<T>(coefficient(First));
  if constexpr (First + 1 == Terms) {
    return kLowest;
  } else {
    return kLowest + x * series<Terms, coefficient, First + 1>(x);
  }
}

constexpr double inverse_factorial(int n) { return n < 2 ? 1 : inverse_factorial(n - 1) / n; }

// e^r - 1, where x = r + n ln 2.
template <class T>
EMERY_INLINE T reduced_expm1(T x, T n) {
  const T r = (x - n * kLn2High<T>)-n * kLn2Low<T>;
  constexpr auto taylor = [](int k) { return inverse_factorial(k + 2); };
  return r + r * r * series<kSingle<T> ? 6 : 12, taylor>(r);
}

// Within 2 ulp.
template <class T>
EMERY_INLINE T exp(T x) {
  constexpr T kUnderflow = kSingle<T> ? -104 : -746, kOverflow = kSingle<T> ? 89 : 710;
  const T bounded = min(max(x, kUnderflow), kOverflow);
  const T n = nearest_whole(bounded * std::numbers::log2e_v<T>);
  const T half = nearest_whole(n * T{0.5});
  // Masked scores are common, and computing a zero by underflow is very slow on some CPUs.
  const T scale = x < kUnderflow ? T{0} : power_of_two(half);
  return (scale + scale * reduced_expm1(bounded, n)) * power_of_two(n - half);
}

// A quicker exp for x up to 80, whose results under twice the least normal number are zero.
template <class T>
EMERY_INLINE T quick_exp(T x) {
  constexpr T kUnderflow = kSingle<T> ? -86.6 : -707.7;
  const T bounded = max(x, kUnderflow);
  const T biased = bounded * std::numbers::log2e_v<T> + (kRounder<T> + kExponentBias<T>);
  const T scale = x < kUnderflow ? T{0} : from_bits<T>(to_bits(biased) << kMantissaBits<T>);
  return scale + scale * reduced_expm1(bounded, biased - (kRounder<T> + kExponentBias<T>));
}

// Within 3 ulp.
template <class T>
EMERY_INLINE T expm1(T x) {
  constexpr T kOverflow = kSingle<T> ? 88.8 : 709.8;
  const T bounded = min(max(x, T{-40}), kOverflow);
  const T n = nearest_whole(bounded * std::numbers::log2e_v<T>);
  const T half_scale = power_of_two(n - 1);
  const T result = 2 * (half_scale * reduced_expm1(bounded, n) + (half_scale - T{0.5}));
  return std::abs(x) < std::numeric_limits<T>::epsilon() ? x : result;
}

// Returns m from sqrt(1/2) to sqrt(2), such that a positive, finite x is m 2^exponent.
template <class T>
EMERY_INLINE T split_exponent(T x, T& exponent) {
  constexpr int kShift = kMantissaBits<T>;
  constexpr Bits<T> kLowestM = __builtin_bit_cast(Bits<T>, std::numbers::sqrt2_v<T> / 2);
  const bool denormal = x < std::numeric_limits<T>::min();
  const T normal = denormal ? x * static_cast<T>(Bits<T>{1} << kShift) : x;
  const Bits<T> shifted = to_bits(normal) + (to_bits(T{1}) - kLowestM);
  exponent = from_bits<T>((shifted >> kShift) | to_bits(kRounder<T>)) -
             (denormal ? kRounder<T> + kExponentBias<T> + kShift : kRounder<T> + kExponentBias<T>);
  return from_bits<T>((shifted & ((Bits<T>{1} << kShift) - 1)) + kLowestM);
}

// log(m 2^exponent), from log m = 2 atanh(s), arranged so that the leading term, f, is exact.
template <int Terms, class T>
EMERY_INLINE T log_of_split(T m, T exponent) {
  const T f = m - 1, s = f / (m + 1), square = s * s;
  constexpr auto atanh = [](int k) { return 2.0 / (2 * k + 3); };
  const T tail = square * series<Terms, atanh>(square);
  return exponent * kLn2High<T> + (f + (s * (tail - f) + exponent * kLn2Low<T>));
}

template <class T>
inline constexpr int kLogTerms = kSingle<T> ? 4 : 10;

// `result` where x is positive and finite; elsewhere what any logarithm is.
template <class T>
EMERY_INLINE T with_log_limits(T x, T result) {
  const T special = x == 0 ? -kInfinity<T> : x < 0 ? kNaN<T> : x;
  return (x > 0) & (x < kInfinity<T>) ? result : special;
}

// Within 2 ulp.
template <class T>
EMERY_INLINE T log(T x) {
  T exponent;
  const T m = split_exponent(x, exponent);
  return with_log_limits(x, log_of_split<kLogTerms<T>>(m, exponent));
}

// Within 3 ulp.
template <class T>
EMERY_INLINE T log1p(T x) {
  const T sum = 1 + x;
  const T lost = (x - (sum - 1)) / sum;
  return log(sum) + (lost == lost ? lost : T{0});
}

// log(1 + e^x), within 5 ulp or zero as quick_exp is. From log(1 + d) = 2 atanh(d / (2 + d)).
template <class T>
EMERY_INLINE T softplus(T x) {
  const T decay = quick_exp(-std::abs(x)), s = decay / (2 + decay);
  constexpr auto atanh = [](int k) { return 2.0 / (2 * k + 1); };
  return max(x, T{0}) + s * series<kSingle<T> ? 7 : 16, atanh>(s * s);
}

// Within 4 ulp.
template <class T>
EMERY_INLINE T tanh(T x) {
  const T doubled = min(2 * std::abs(x), T{40});
  const T n = nearest_whole(doubled * std::numbers::log2e_v<T>), scale = power_of_two(n);
  const T grown = scale * reduced_expm1(doubled, n) + (scale - 1);
  return std::copysign(grown / (grown + 2), x);
}

// Within 4 ulp, or zero as quick_exp is.
template <class T>
EMERY_INLINE T sigmoid(T x) {
  const T decay = quick_exp(-std::abs(x));
  return (x < 0 ? decay : T{1}) / (1 + decay);
}

// erfc(z) e^(z^2) for z >= 0, from a minimax fit whose relative error is 1.1e-7.
EMERY_INLINE float scaled_erfc(float z) {
  constexpr auto fit = [](int k) {
    constexpr float kFit[] = {0.242344657f,   0.244102355f, 0.20541985f,   0.244880276f,
                              -0.0820172495f, 0.379873974f, -0.307395851f, 0.0727919211f};
    return kFit[k];
  };
  const float t = 1 / (1 + 0.4296875f * z);
  return t * series<8, fit>(t);
}

// Within 4 ulp. Double precision calls the C library.
template <class T>
EMERY_INLINE T erf(T x) {
  if constexpr (kSingle<T>) {
    constexpr auto taylor = [](int k) {
      return (k % 2 ? -2 : 2) * std::numbers::inv_sqrtpi * inverse_factorial(k) / (2 * k + 1);
    };
    const T size = min(std::abs(x), T{5}), square = size * size;
    const T near = size * series<8, taylor>(square),
            far = 1 - scaled_erfc(size) * quick_exp(-square);
    return std::copysign(size < T{0.7} ? near : far, x);
  } else {
    return std::erf(x);
  }
}

template <class T>
EMERY_INLINE T normal_density(T x) {
  return quick_exp(T{-0.5} * x * x) * (std::numbers::inv_sqrtpi_v<T> / std::numbers::sqrt2_v<T>);
}

// The standard normal distribution function. Calls the C library.
EMERY_INLINE double normal_cdf(double x) { return 0.5 * std::erfc(-x * std::numbers::sqrt2 / 2); }

// The sine of an angle of at most pi / 2.
template <class T>
EMERY_INLINE T small_sine(T angle) {
  constexpr auto taylor = [](int k) { return (k % 2 ? 1 : -1) * inverse_factorial(2 * k + 3); };
  const T square = angle * angle;
  return angle + angle * square * series<kSingle<T> ? 6 : 10, taylor>(square);
}

// Beyond this, sine() loses accuracy and callers use the C library.
inline constexpr double kLargestAngle = 1e6;

// sin x, or cos x if Cosine, within 3 ulp.
template <bool Cosine, class T>
EMERY_INLINE T sine(T x) {
  // x = r + (n - 1/2) pi for the cosine, and r + n pi for the sine. Pi comes in three parts, of
  // which the first two multiply exactly.
  const double rounded = (x * std::numbers::inv_pi + (Cosine ? 0.5 : 0)) + kRounder<double>;
  const double turns = (rounded - kRounder<double>)-(Cosine ? 0.5 : 0);
  const double r =
      ((x - turns * 0x1.921fb544p+1) - turns * 0x1.0b4611a6p-33) - turns * 0x1.3198a2e037073p-68;
  return small_sine(static_cast<T>(from_bits<double>(to_bits(r) ^ (to_bits(rounded) << 63))));
}

// x^y for a finite y and a positive, finite x, within 3 ulp.
EMERY_INLINE float positive_power(float x, float y) {
  float exponent;
  const float m = split_exponent(x, exponent);
  // The logarithm's error is multiplied by y, so it needs more than single precision.
  const double z = y * log_of_split<5, double>(m, exponent);
  const float rounded = static_cast<float>(z), result = exp(rounded);
  return std::abs(rounded) < 200 ? result * (1 + static_cast<float>(z - rounded)) : result;
}

// The angle of the point (x, y), within 4 ulp.
template <class T>
EMERY_INLINE T atan2(T y, T x) {
  constexpr T kPi = std::numbers::pi_v<T>;
  const T across = std::abs(x), up = std::abs(y);
  const T ratio = up == across ? (up == 0 ? T{0} : T{1}) : up < across ? up / across : across / up;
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

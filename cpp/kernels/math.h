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

// Horner's rule on every Step-th coefficient, from First to below Terms.
template <int Terms, auto coefficient, int First, int Step, class T>
EMERY_INLINE T horner(T x) {
  constexpr T kLowest = static_cast<T>(coefficient(First));
  if constexpr (First + Step >= Terms) {
    return kLowest;
  } else {
    return kLowest + x * horner<Terms, coefficient, First + Step, Step>(x);
  }
}

// The sum of coefficient(k) x^k for k below Terms. One long chain of multiplications would leave
// the processor waiting, so a long series is summed as several interleaved ones.
template <int Terms, auto coefficient, class T>
EMERY_INLINE T series(T x) {
  if constexpr (Terms < 8) {
    return horner<Terms, coefficient, 0, 1>(x);
  } else {
    constexpr T kLowest = static_cast<T>(coefficient(0));
    const T square = x * x, fourth = square * square;
    const T low =
        horner<Terms, coefficient, 1, 4>(fourth) + x * horner<Terms, coefficient, 2, 4>(fourth);
    const T high =
        horner<Terms, coefficient, 3, 4>(fourth) + x * horner<Terms, coefficient, 4, 4>(fourth);
    return kLowest + x * (low + square * high);
  }
}

// One of this file's functions, of each lane of a vector.
template <class T, class Function>
EMERY_INLINE Vec<T> each_lane(Vec<T> x, Function function) {
  T lanes[kLanes<T>];
  store(lanes, x);
#pragma omp simd
  for (int i = 0; i < kLanes<T>; ++i) lanes[i] = function(lanes[i]);
  return load(lanes);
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

// The sine of an angle of at most pi / 2.
template <class T>
EMERY_INLINE T small_sine(T angle) {
  constexpr auto taylor = [](int k) { return (k % 2 ? 1 : -1) * inverse_factorial(2 * k + 3); };
  const T square = angle * angle;
  return angle + angle * square * series<kSingle<T> ? 6 : 10, taylor>(square);
}

}  // namespace emery::EMERY_ISA::math

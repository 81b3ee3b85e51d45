#pragma once

// The normal distribution's tail and the error function, in the manner of math.h.

#include "kernels/decay.h"

namespace emery::EMERY_ISA::math {

// The normal distribution's tail beyond `size`, divided by e^(-size^2 / 2). In single precision the
// fit is weighted, so that the tail is within 3e-8, and 0.1% of itself.
template <class T>
EMERY_INLINE T scaled_tail(T size) {
  if constexpr (kSingle<T>) {
    constexpr auto fit = [](int k) {
      constexpr float kFit[] = {0.4060326f,  1.1115962f, 8.912266f,
                                -21.549501f, 170.32771f, -175.21104f};
      return kFit[k];
    };
    const T t = 1 / (size + 3.5f);
    return t * series<6, fit>(t);
  } else {
    // Interpolates at Chebyshev's nodes.
    constexpr auto fit = [](int k) {
      constexpr double kFit[] = {
          0.769193049750063,      -0.6653825028900568,     0.49530561596998063,
          -0.31353315667128584,   0.16502036617018967,     -0.06911863870695671,
          0.02079506680331947,    -0.002993376760347635,   -0.0007978694284287862,
          0.0005448989774454366,  -5.9375585163440916e-05, -4.976236467507681e-05,
          1.6680843519640492e-05, 3.979457180792049e-06,   -2.768861633372941e-06,
          -3.337060350835977e-07, 4.334561019475754e-07,   3.87533092243584e-08,
          -6.740161179772032e-08, -7.068045653980906e-09,  9.268659037027118e-09,
          1.322102962781694e-09,  -7.842796363635921e-10,  -1.4191921893580604e-10};
      return kFit[k];
    };
    const T t = 1 / (size + 5);
    return t * series<24, fit>(1 - 10 * t);
  }
}

// Within 4 ulp.
template <class T>
EMERY_INLINE T erf(T x) {
  constexpr auto taylor = [](int k) {
    return (k % 2 ? -2 : 2) * std::numbers::inv_sqrtpi * inverse_factorial(k) / (2 * k + 1);
  };
  const T size = min(std::abs(x), T{6}), square = size * size;
  const T near = size * series<kSingle<T> ? 10 : 17, taylor>(square),
          far = 1 - 2 * scaled_tail(size * std::numbers::sqrt2_v<T>) * decay(square, T{-1});
  return std::copysign(size < T{0.9} ? near : far, x);
}

// Within 8 ulp. With s = sqrt(8 - log(1 - x^2)), erfinv(x) / (x s) is a smooth function of 1 / s,
// which is interpolated at Chebyshev's nodes over all that the type can reach.
template <class T>
EMERY_INLINE T erfinv(T x) {
  constexpr auto fit = [](int k) {
    constexpr float kSingleFit[] = {0.572404f,     -0.26136163f,  -0.04162231f,  0.027715338f,
                                    0.027877925f,  0.0005664816f, -0.013785412f, -0.0038551935f,
                                    0.005706268f,  0.0021105963f, -0.00179005f,  -0.00047153505f,
                                    0.00030218586f};
    constexpr double kDoubleFit[] = {
        0.6582061704727494,      -0.30750223028697937,  -0.09770838310547038,
        -0.005268776725184425,   0.03897531075062503,   0.053651640281006864,
        0.019289016728574342,    -0.03526791862074531,  -0.045545864798073744,
        0.0012478411926494968,   0.03954628339886855,   0.021522937115564682,
        -0.017341705523513926,   -0.02481425021203886,  -0.003631365815570912,
        0.014106287260515191,    0.013491406895858697,  -8.115588554036913e-05,
        -0.01177717563049615,    -0.0089121784343456,   0.004022943126533488,
        0.010314878861005227,    0.0033759430768190877, -0.006534086299783916,
        -0.006828533396278964,   0.0017468202986027372, 0.006341051489893176,
        0.0011567007850819618,   -0.003987737487833561, -0.00173153970085359,
        0.0017850444364236476,   0.0011040946554006414, -0.0005513235506759274,
        -0.00042319055911488595, 0.0001059913851800954, 9.47182220418296e-05,
        -9.581564915814257e-06,  -9.605105357098814e-06};
    return kSingle<T> ? kSingleFit[k] : kDoubleFit[k];
  };
  constexpr T kScale = kSingle<T> ? 13.375 : 9.84375, kCentre = kSingle<T> ? 3.7265625 : 2.484375;
  constexpr double kLeast = 2 * std::numbers::sqrt2;
  const T w = -log((1 - x) * (1 + x)), s = std::sqrt(8 + w);
  // kScale / s - kCentre, in a form that loses no digits where w is small.
  const T u = static_cast<T>(kScale / kLeast - kCentre) -
              static_cast<T>(kScale / kLeast) * w / (s * (s + static_cast<T>(kLeast)));
  return x * (s == kInfinity<T> ? s : s * series<kSingle<T> ? 13 : 38, fit>(u));
}

}  // namespace emery::EMERY_ISA::math

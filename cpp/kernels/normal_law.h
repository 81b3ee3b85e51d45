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

// Within 6 ulp. With s = sqrt(8 - log(1 - x^2)), erfinv(x) / (x s) is a smooth function of 1 / s.
// Its mean slope from x = 0 is interpolated at Chebyshev's nodes over all that the type can reach,
// so that the fit's rounding vanishes with x.
template <class T>
EMERY_INLINE T erfinv(T x) {
  constexpr auto fit = [](int k) {
    constexpr float kSingleFit[] = {0.25850314f,     -0.0028518117f, -0.044376068f,  -0.01663377f,
                                    0.011221867f,    0.011840082f,   -0.0019529195f, -0.0060587097f,
                                    -0.00032675196f, 0.0022137144f,  0.0003987757f,  -0.0004155291f,
                                    -0.00010449238f};
    constexpr double kDoubleFit[] = {
        0.3462918266350196,      0.038948655308557845,   -0.05900067542467884,
        -0.06453299271785169,    -0.025662482710215557,  0.028103928716629662,
        0.04758728316452552,     0.012369880711820295,   -0.03331202996017059,
        -0.03219566812143335,    0.007380846419524809,   0.029022285260731567,
        0.011727567144341353,    -0.01314018542032467,   -0.016833841795807648,
        -0.0027396627817462237,  0.010762196761595075,   0.010728758471712814,
        -0.0009224031329640492,  -0.009887400675500648,  -0.006271802523106541,
        0.0040899257223325994,   0.008360902031813456,   0.0017782357508306405,
        -0.006571387591360848,   -0.004765046126248082,  0.003582177423698788,
        0.0046733812886019755,   -0.0013391257036879853, -0.0030156062245537967,
        0.00029966876818313,     0.0013706984412399635,  -1.763125174178602e-05,
        -0.00042746759535033344, -8.794411888454127e-06, 8.266971316366424e-05,
        1.7461690125587946e-06,  -7.497004929978635e-06};
    return kSingle<T> ? kSingleFit[k] : kDoubleFit[k];
  };
  constexpr T kScale = kSingle<T> ? 13.375 : 9.84375, kCentre = kSingle<T> ? 3.7265625 : 2.484375;
  constexpr double kLeast = 2 * std::numbers::sqrt2;
  const T w = -log((1 - x) * (1 + x)), s = std::sqrt(8 + w);
  // How far kScale / s has fallen, in a form that loses no digits where w is small.
  const T fall = static_cast<T>(kScale / kLeast) * w / (s * (s + static_cast<T>(kLeast)));
  const T slope =
      series<kSingle<T> ? 13 : 38, fit>(static_cast<T>(kScale / kLeast - kCentre) - fall);
  constexpr T kAtZero = 0.31332853432887506;  // sqrt(pi / 32)
  return x * (s == kInfinity<T> ? s : s * (kAtZero + fall * slope));
}

}  // namespace emery::EMERY_ISA::math

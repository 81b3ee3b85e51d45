#include "kernels/angles.h"
#include "kernels/element_loop.h"
#include "kernels/normal_law.h"
#include "kernels/power.h"

namespace emery::EMERY_ISA {
namespace {

template <class Quick, class General>
consteval ElementKernel angle_kernel(const char* name, Quick, General) {
  using IsEasy = decltype([]<class T>(T x) { return !(std::abs(x) > T{math::kLargestAngle}); });
  return {name, 2, false, guarded_loop<IsEasy, Quick, General, float, 0>,
          guarded_loop<IsEasy, Quick, General, double, 0>};
}

struct Power {
  template <class T>
  T operator()(T x, T y) const {
    if constexpr (std::is_integral_v<T>) {
      if (y < 0) return x == 1 || x == -1 ? (y % 2 ? x : 1) : 0;
      uint64_t result = 1;
      for (uint64_t base = x; y; y /= 2, base *= base) result *= y % 2 ? base : 1;
      return static_cast<T>(result);
    } else {
      return std::pow(x, y);
    }
  }
};

struct OrdinaryPower {
  template <class T>
  T operator()(T x, T y) const {
    const T at_zero = y > 0 ? 0 : y < 0 ? math::kInfinity<T> : 1;
    const T size = x == 0 ? at_zero : math::positive_power(std::abs(x), y);
    const bool whole = std::floor(y) == y, odd = whole & (std::floor(y / 2) != y / 2);
    return (x < 0) & !whole ? math::kNaN<T> : odd ? std::copysign(size, x) : size;
  }
};

using IsOrdinaryPower = decltype([]<class T>(T x, T y) {
  return (x - x == 0) & (math::kSingle<T> ? y - y == 0 : std::abs(y) <= math::kLargestExponent);
});

// The squares are taken at a scale where they neither overflow nor vanish.
template <class T>
T hypot(T x, T y) {
  constexpr T kLarge = math::kSingle<T> ? 0x1p40 : 0x1p400,
              kShift = math::kSingle<T> ? 0x1p90 : 0x1p700;
  const T larger = max(std::abs(x), std::abs(y));
  const T scale = larger > kLarge ? 1 / kShift : larger < 1 / kLarge ? kShift : 1;
  const T a = x * scale, b = y * scale, length = std::sqrt(a * a + b * b) / scale;
  return (std::abs(x) == math::kInfinity<T>) | (std::abs(y) == math::kInfinity<T>)
             ? math::kInfinity<T>
             : length;
}

// Exact at powers of two.
template <class T>
T binary_log(T x) {
  T exponent;
  const T m = math::split_exponent(x, exponent);
  return math::with_log_limits(
      x, exponent + math::log_of_split<math::kLogTerms<T>>(m, T{0}) * std::numbers::log2e_v<T>);
}

// Exact at whole numbers.
template <class T>
T binary_exp(T x) {
  constexpr T kLimit = math::kExponentBias<T> + 2 * math::kMantissaBits<T>;
  const T bounded = min(max(x, -kLimit), kLimit), n = math::nearest_whole(bounded),
          half = math::nearest_whole(n / 2);
  const T rest = 1 + math::reduced_expm1((bounded - n) * std::numbers::ln2_v<T>, T{0});
  return rest * math::power_of_two(half) * math::power_of_two(n - half);
}

template <class T>
T half_exp(T x) {
  const T root = math::exp(x / 2);  // e^x itself may overflow where half of it does not.
  return root / 2 * root;
}

template <class T>
T gelu(T x) {
  const T tail = math::scaled_tail(std::abs(x)) * math::decay(x * x, T{-0.5});
  return x * (x < 0 ? tail : 1 - tail);
}

template <class T>
T gelu_slope(T x) {
  constexpr T kPeak = std::numbers::inv_sqrtpi / std::numbers::sqrt2;
  const T size = std::abs(x);
  const T left = (math::scaled_tail(size) - kPeak * size) * math::decay(x * x, T{-0.5});
  return x < 0 ? left : 1 - left;
}

// The tanh form of GELU is x sigmoid(x (a + b x^2)).
template <class T>
constexpr T kGeluLinear = 2 * std::numbers::sqrt2_v<T> * std::numbers::inv_sqrtpi_v<T>;
template <class T>
constexpr T kGeluCubic = T{0.044715} * kGeluLinear<T>;

template <class T>
T gelu_gate(T x) {
  return math::sigmoid(x * (kGeluLinear<T> + kGeluCubic<T> * x * x));
}

// Mish's gate, tanh(softplus(x)), is n / (n + 2) for n = e^x (e^x + 2). It rounds to 1 from here
// on.
template <class T>
constexpr T kMishLimit = 20;

constexpr ElementKernel kKernels[] = {
    kernel<kReal>("exp", 1, []<class T>(T x) -> T { return math::exp(x); }),
    kernel<kReal>("exp2", 1.2f, []<class T>(T x) -> T { return binary_exp(x); }),
    kernel<kReal>("expm1", 1.2f, []<class T>(T x) -> T { return math::expm1(x); }),
    kernel<kReal>("log", 1.5f, []<class T>(T x) -> T { return math::log(x); }),
    kernel<kReal>("log2", 1.5f, []<class T>(T x) -> T { return binary_log(x); }),
    kernel<kReal>("log10", 2,
                  []<class T>(T x) -> T { return math::log(x) / std::numbers::ln10_v<T>; }),
    kernel<kReal>("log1p", 2, []<class T>(T x) -> T { return math::log1p(x); }),
    {"pow", 5, false, guarded_loop<IsOrdinaryPower, OrdinaryPower, Power, float, 0, 1>,
     guarded_loop<IsOrdinaryPower, OrdinaryPower, Power, double, 0, 1>,
     scalar_loop<Power, int64_t>},
    kernel<kReal>("hypot", 1.2f, []<class T>(T x, T y) -> T { return hypot(x, y); }),
    angle_kernel(
        "sin", [](auto x) { return math::sine<false>(x); }, [](auto x) { return std::sin(x); }),
    angle_kernel(
        "cos", [](auto x) { return math::sine<true>(x); }, [](auto x) { return std::cos(x); }),
    angle_kernel(
        "tan", [](auto x) { return math::tangent(x); }, [](auto x) { return std::tan(x); }),
    kernel<kReal>("atan2", 2.5f, []<class T>(T y, T x) -> T { return math::atan2(y, x); }),
    kernel<kReal>("asin", 2, []<class T>(T x) -> T { return math::arcsine<false>(x); }),
    kernel<kReal>("acos", 2, []<class T>(T x) -> T { return math::arcsine<true>(x); }),
    kernel<kReal>("atanh", 3,
                  []<class T>(T x) -> T {
                    return std::copysign(math::log1p(2 * std::abs(x) / (1 - std::abs(x))) / 2, x);
                  }),
    kernel<kReal>("sinh", 3,
                  []<class T>(T x) -> T {
                    const T grown = math::expm1(std::abs(x));
                    return std::copysign(std::abs(x) < 20 ? (grown + grown / (grown + 1)) / 2
                                                          : half_exp(std::abs(x)),
                                         x);
                  }),
    kernel<kReal>("cosh", 2,
                  []<class T>(T x) -> T {
                    const T larger = half_exp(std::abs(x));
                    return larger + T{0.25} / larger;
                  }),
    kernel<kReal>("logaddexp", 3,
                  []<class T>(T x, T y) -> T {
                    return x == y ? x + std::numbers::ln2_v<T>
                                  : max(x, y) + math::softplus(-std::abs(x - y));
                  }),
    kernel<kReal>(
        "xlogy", 2,
        []<class T>(T x, T y) -> T { return (x == 0) & (y == y) ? T{0} : x * math::log(y); }),
    kernel<kReal>("tanh", 1.5f, []<class T>(T x) -> T { return math::tanh(x); }),
    kernel<kReal>("sigmoid", 1.5f, []<class T>(T x) -> T { return math::sigmoid(x); }),
    kernel<kReal>("erf", 2.5f, []<class T>(T x) -> T { return math::erf(x); }),
    kernel<kReal>("erfinv", 3, []<class T>(T x) -> T { return math::erfinv(x); }),
    kernel<kReal>("logit", 2,
                  []<class T>(T x, T low, T high) -> T {
                    x = min(max(x, low), high);
                    return math::log(x / (1 - x));
                  }),

    kernel<kReal>("elu", 1.3f,
                  []<class T>(T x, T alpha, T scale) -> T {
                    return scale * (x > 0 ? x : alpha * math::expm1(x));
                  }),
    kernel<kReal>("elu_backward", 1.2f,
                  []<class T>(T grad, T x, T alpha, T scale) -> T {
                    return grad * scale * (x > 0 ? T{1} : alpha * math::exp(x));
                  }),
    kernel<kReal>("rising_elu_backward", 0.4f,
                  []<class T>(T grad, T result, T alpha, T scale) -> T {
                    return grad * (result > 0 ? scale : result + alpha * scale);
                  }),
    kernel<kReal>("silu", 1.5f, []<class T>(T x) -> T { return x * math::sigmoid(x); }),
    kernel<kReal>("silu_backward", 1.7f,
                  []<class T>(T grad, T x) -> T {
                    const T gate = math::sigmoid(x);
                    return grad * gate * (1 + x * (1 - gate));
                  }),
    kernel<kReal>("gelu", 2, []<class T>(T x) -> T { return gelu(x); }),
    kernel<kReal>("gelu_backward", 2.2f,
                  []<class T>(T grad, T x) -> T { return grad * gelu_slope(x); }),
    kernel<kReal>("gelu_tanh", 1.7f, []<class T>(T x) -> T { return x * gelu_gate(x); }),
    kernel<kReal>("gelu_tanh_backward", 2,
                  []<class T>(T grad, T x) -> T {
                    const T gate = gelu_gate(x);
                    return grad * gate *
                           (1 + x * (1 - gate) * (kGeluLinear<T> + 3 * kGeluCubic<T> * x * x));
                  }),
    kernel<kReal>("softplus", 3.5f,
                  []<class T>(T x, T beta, T threshold) -> T {
                    return x * beta > threshold ? x : math::softplus(x * beta) / beta;
                  }),
    kernel<kReal>("softplus_backward", 1.7f,
                  []<class T>(T grad, T x, T beta, T threshold) -> T {
                    return x * beta > threshold ? grad : grad * math::sigmoid(x * beta);
                  }),
    kernel<kReal>("logsigmoid", 3, []<class T>(T x) -> T { return -math::softplus(-x); }),
    kernel<kReal>("mish", 1.7f,
                  []<class T>(T x) -> T {
                    const T e = math::exp(min(x, kMishLimit<T>)), n = e * (e + 2);
                    return x * (n / (n + 2));
                  }),
    kernel<kReal>("mish_backward", 2,
                  []<class T>(T grad, T x) -> T {
                    x = min(x, kMishLimit<T>);
                    const T e = math::exp(x), n = e * (e + 2), share = 1 / (n + 2);
                    return grad * share * (n + 4 * x * e * (e + 1) * share);
                  }),

    // Logarithms stop at -100, so that a wrong certainty costs a finite amount. An operand that is
    // no probability gives NaN.
    kernel<kReal>("bce", 3.5f,
                  []<class T>(T x, T target) -> T {
                    const T loss = (target - 1) * max(math::log1p(-x), T{-100}) -
                                   target * max(math::log(x), T{-100});
                    return (target >= 0) & (target <= 1) ? loss : static_cast<T>(NAN);
                  }),
    kernel<kReal>("bce_backward", 0.6f,
                  []<class T>(T grad, T x, T target) -> T {
                    return grad * (x - target) / max(x * (1 - x), static_cast<T>(1e-12));
                  }),
    kernel<kReal>("logit_bce", 3.2f,
                  []<class T>(T x, T target, T weight) -> T {
                    const T yes = weight * target, no = 1 - target, share = x > 0 ? no : -yes;
                    return (share == 0 ? T{0} : share * x) +
                           (yes + no) * math::log1p(math::exp(-std::abs(x)));
                  }),
    kernel<kReal>("logit_bce_backward", 1.7f,
                  []<class T>(T grad, T x, T target, T weight) -> T {
                    const T yes = weight * target, no = 1 - target, odds = math::exp(-std::abs(x));
                    return grad * (x > 0 ? no - yes * odds : no * odds - yes) / (1 + odds);
                  }),
    kernel<kReal>("divergence", 1.6f,
                  []<class T>(T x, T target) -> T {
                    return (target == 0) & (x == x) ? T{0} : target * (math::log(target) - x);
                  }),
};

}  // namespace

EMERY_EXPORT(TranscendentalKernels, {{kKernels, sizeof kKernels / sizeof *kKernels}})

}  // namespace emery::EMERY_ISA

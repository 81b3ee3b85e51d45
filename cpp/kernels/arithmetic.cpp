#include "core/error.h"
#include "kernels/element_loop.h"
#include "kernels/math.h"

namespace emery::EMERY_ISA {
namespace {

// Integer arithmetic wraps around, which C++ allows only for unsigned types.
template <class T>
auto wrapping(T value) {
  return static_cast<std::conditional_t<std::is_integral_v<T>, uint64_t, T>>(value);
}

template <class T>
T negate(T value) {
  return -wrapping(value);
}

// Setting all the bits makes a NaN, and is quicker than choosing one.
template <class T>
T spoiled_by(T result, T x) {
  return math::from_bits<T>(math::to_bits(result) | (x != x ? ~math::Bits<T>{} : 0));
}

template <class T>
T maximum(T x, T y) {
  return spoiled_by(max(x, y), y);
}

template <class T>
T minimum(T x, T y) {
  return spoiled_by(min(x, y), y);
}

enum class Division {
  kTruncatedRemainder,
  kFlooredRemainder,
  kTruncatedQuotient,
  kFlooredQuotient
};

template <Division Wanted, class T>
T finish_division(T quotient, T remainder, T y) {
  const bool rounds_down = (remainder != 0) & ((remainder < 0) != (y < 0));
  if constexpr (Wanted == Division::kFlooredRemainder)
    return rounds_down ? remainder + y : remainder;
  if constexpr (Wanted == Division::kFlooredQuotient) return rounds_down ? quotient - 1 : quotient;
  return Wanted == Division::kTruncatedQuotient ? quotient : remainder;
}

template <Division Wanted>
struct Divide {
  template <class T>
  T operator()(T x, T y) const {
    if constexpr (std::is_integral_v<T>) {
      if (y == 0) fail_in_kernel(ErrorKind::Runtime, "ZeroDivisionError: integer division by zero");
      return y == -1 ? finish_division<Wanted, T>(negate(x), 0, y)
                     : finish_division<Wanted>(x / y, x % y, y);
    } else {
      // Dividing an exact multiple keeps the quotient consistent with the remainder.
      const T remainder = std::fmod(x, y);
      return finish_division<Wanted>(y == 0 ? x / y : std::nearbyint((x - remainder) / y),
                                     remainder, y);
    }
  }
};

#if defined(__FMA__) || defined(__aarch64__)
constexpr bool kFusesProducts = true;
#else
constexpr bool kFusesProducts = false;
#endif

// While the quotient is small, a product that is not rounded makes the remainder exact.
using HasSmallQuotient = decltype([]<class T>(T x, T y) {
  return (kFusesProducts ||
          math::kSingle<T>)&(std::abs(x) * std::numeric_limits<T>::epsilon() < std::abs(y)) &
         (y - y == 0);
});

template <Division Wanted>
struct DivideQuickly {
  template <class T>
  T operator()(T x, T y) const {
    const T quotient = std::trunc(x / y);
    const T remainder =
        kFusesProducts ? std::fma(-quotient, y, x) : static_cast<T>(x - double{quotient} * y);
    // The division may have rounded up to a whole number.
    const bool overshot = remainder * std::copysign(T{1}, x) < 0;
    return finish_division<Wanted>(
        overshot ? quotient - std::copysign(T{1}, quotient) : quotient,
        std::copysign(overshot ? std::abs(y) - std::abs(remainder) : remainder, x), y);
  }
};

// Integers of up to 50 bits divide exactly as doubles, which unlike them have vector division.
using FitsDoubles = decltype([](int64_t x, int64_t y) {
  constexpr uint64_t kLimit = uint64_t{1} << 50;
  return (((wrapping(x) + kLimit) | (wrapping(y) + kLimit)) / (2 * kLimit) == 0) & (y != 0);
});

template <Division Wanted>
struct DivideAsDoubles {
  int64_t operator()(int64_t whole_x, int64_t whole_y) const {
    // Before AVX-512 no vector instruction converts, but an integer fits in the rounder's low bits.
    constexpr double kRounder = math::kRounder<double>;
    const double x = math::from_bits<double>(math::to_bits(kRounder) + whole_x) - kRounder;
    const double y = math::from_bits<double>(math::to_bits(kRounder) + whole_y) - kRounder;
    const double quotient = std::trunc(x / y);
    return math::to_bits(finish_division<Wanted>(quotient, x - quotient * y, y) + kRounder) -
           math::to_bits(kRounder);
  }
};

template <Division Wanted>
constexpr ElementLoop kIntegerDivision =
    guarded_loop<FitsDoubles, DivideAsDoubles<Wanted>, Divide<Wanted>, int64_t, 0, 1>;

template <Division Wanted>
consteval ElementKernel division(const char* name) {
  return {name,
          3,
          false,
          guarded_loop<HasSmallQuotient, DivideQuickly<Wanted>, Divide<Wanted>, float, 0, 1>,
          guarded_loop<HasSmallQuotient, DivideQuickly<Wanted>, Divide<Wanted>, double, 0, 1>,
          kIntegerDivision<Wanted>};
}

using TruncatedRatio = decltype([]<class T>(T x, T y) { return std::trunc(x / y); });

// A cost of 0.3 cycles stands for anything that is bound by memory.
constexpr ElementKernel kKernels[] = {
    kernel_with_columns<kNumber>("add", 0.3f,
                                 []<class T>(T x, T y) -> T { return wrapping(x) + wrapping(y); }),
    kernel_with_columns<kNumber>("sub", 0.3f,
                                 []<class T>(T x, T y) -> T { return wrapping(x) - wrapping(y); }),
    kernel_with_columns<kNumber>("mul", 0.3f,
                                 []<class T>(T x, T y) -> T { return wrapping(x) * wrapping(y); }),
    kernel_with_columns<kReal>("div", 0.5f, []<class T>(T x, T y) -> T { return x / y; }),
    kernel<kNumber>("add_scaled", 0.3f,
                    []<class T>(T x, T y, T scale) -> T {
                      return wrapping(x) + wrapping(y) * wrapping(scale);
                    }),
    kernel<kNumber>("addcmul", 0.4f,
                    []<class T>(T x, T y, T z, T scale) -> T {
                      return wrapping(x) + wrapping(scale) * wrapping(y) * wrapping(z);
                    }),
    kernel<kReal>("addcdiv", 0.6f,
                  []<class T>(T x, T y, T z, T scale) -> T { return x + scale * y / z; }),
    // Starting from the nearer end makes weights 0 and 1 exact.
    kernel<kReal>("lerp", 0.4f,
                  []<class T>(T x, T y, T weight) -> T {
                    return weight < T{0.5} ? x + weight * (y - x) : y - (1 - weight) * (y - x);
                  }),
    {"trunc_divide", 1, false, element_loop<TruncatedRatio, float, 0, 1>,
     element_loop<TruncatedRatio, double, 0, 1>, kIntegerDivision<Division::kTruncatedQuotient>},
    division<Division::kFlooredQuotient>("floor_divide"),
    division<Division::kTruncatedRemainder>("fmod"),
    division<Division::kFlooredRemainder>("remainder"),

    kernel<kNumber>("neg", 0.3f, []<class T>(T x) -> T { return negate(x); }),
    kernel<kNumber>("abs", 0.3f,
                    []<class T>(T x) -> T {
                      if constexpr (std::is_integral_v<T>) {
                        return x < 0 ? negate(x) : x;
                      } else {
                        return std::abs(x);
                      }
                    }),
    kernel<kNumber>("sign", 0.3f,
                    []<class T>(T x) -> T { return x > 0   ? T{1}
                                                   : x < 0 ? T{-1}
                                                           : T{0}; }),
    kernel<kNumber>("square", 0.3f, []<class T>(T x) -> T { return wrapping(x) * wrapping(x); }),
    kernel<kNumber>("cube", 0.3f,
                    []<class T>(T x) -> T { return wrapping(x) * wrapping(x) * wrapping(x); }),
    kernel<kReal>("fourth_power", 0.3f, []<class T>(T x) -> T { return (x * x) * (x * x); }),
    kernel<kNumber>("one", 0.3f, []<class T>(T) -> T { return 1; }),
    kernel<kReal>("reciprocal", 0.5f, []<class T>(T x) -> T { return 1 / x; }),
    kernel<kReal>("sqrt", 0.7f, []<class T>(T x) -> T { return std::sqrt(x); }),
    kernel<kReal>("rsqrt", 1, []<class T>(T x) -> T { return 1 / std::sqrt(x); }),
    kernel<kReal>("floor", 0.3f, []<class T>(T x) -> T { return std::floor(x); }),
    kernel<kReal>("ceil", 0.3f, []<class T>(T x) -> T { return std::ceil(x); }),
    kernel<kReal>("trunc", 0.3f, []<class T>(T x) -> T { return std::trunc(x); }),
    kernel<kReal>("round", 0.3f, []<class T>(T x) -> T { return std::nearbyint(x); }),
    kernel<kReal>("round_to_fraction", 0.6f,
                  []<class T>(T x, T parts) -> T { return std::nearbyint(x * parts) / parts; }),
    kernel<kReal>("frac", 0.3f, []<class T>(T x) -> T { return x - std::trunc(x); }),
    kernel<kInteger>("identity", 0.3f, []<class T>(T x) -> T { return x; }),

    kernel<kNumber>("maximum", 0.3f, []<class T>(T x, T y) -> T { return maximum(x, y); }),
    kernel<kNumber>("minimum", 0.3f, []<class T>(T x, T y) -> T { return minimum(x, y); }),
    kernel<kNumber>(
        "clamp", 0.4f,
        []<class T>(T x, T low, T high) -> T { return minimum(maximum(x, low), high); }),
    kernel<kAny>("where", 0.4f,
                 []<class T>(T condition, T x, T y) -> T { return condition != 0 ? x : y; }),
    kernel<kNumber>("heaviside", 0.3f,
                    []<class T>(T x, T at_zero) -> T {
                      return x == 0 ? at_zero : x > 0 ? T{1} : T{0};
                    }),
    kernel<kReal>("nan_to_num", 0.4f,
                  []<class T>(T x, T nan, T high, T low) -> T {
                    return x != x                     ? nan
                           : x == math::kInfinity<T>  ? high
                           : x == -math::kInfinity<T> ? low
                                                      : x;
                  }),
    kernel<kNumber>("relu", 0.3f, []<class T>(T x) -> T { return x < 0 ? T{0} : x; }),
    kernel<kReal>("relu_backward", 0.3f,
                  []<class T>(T grad, T result) -> T { return result <= 0 ? T{0} : grad; }),
    kernel<kReal>("leaky_relu", 0.3f,
                  []<class T>(T x, T slope) -> T { return x > 0 ? x : x * slope; }),
    kernel<kReal>("leaky_relu_backward", 0.3f,
                  []<class T>(T grad, T x, T slope) -> T { return x > 0 ? grad : grad * slope; }),
    kernel<kReal>("squared_error", 0.3f, []<class T>(T x, T y) -> T { return (x - y) * (x - y); }),
    kernel<kReal>("huber", 0.4f,
                  []<class T>(T x, T target, T delta) -> T {
                    const T error = std::abs(x - target), inside = min(error, delta);
                    return inside * (error - inside / 2);
                  }),
    kernel<kReal>("huber_backward", 0.4f,
                  []<class T>(T grad, T x, T target, T delta) -> T {
                    return grad * min(max(x - target, -delta), delta);
                  }),
    kernel<kReal>("hardtanh_backward", 0.4f,
                  []<class T>(T grad, T x, T low, T high) -> T {
                    return (x <= low) | (x >= high) ? T{0} : grad;
                  }),
    kernel<kReal>("clamp_backward", 0.4f,
                  []<class T>(T grad, T x, T low, T high) -> T {
                    return (x >= low) & (x <= high) ? grad : T{0};
                  }),
    // Operands that tie share the gradient.
    kernel<kReal>("maximum_backward", 0.4f,
                  []<class T>(T grad, T x, T other) -> T {
                    return x < other ? T{0} : x == other ? grad / 2 : grad;
                  }),
    kernel<kReal>("sigmoid_backward", 0.3f,
                  []<class T>(T grad, T result) -> T { return grad * result * (1 - result); }),
    kernel<kReal>("tanh_backward", 0.3f,
                  []<class T>(T grad, T result) -> T { return grad * (1 - result * result); }),

    predicate<kAny>("eq", []<class T>(T x, T y) -> bool { return x == y; }),
    predicate<kAny>("ne", []<class T>(T x, T y) -> bool { return x != y; }),
    predicate<kNumber>("lt", []<class T>(T x, T y) -> bool { return x < y; }),
    predicate<kNumber>("le", []<class T>(T x, T y) -> bool { return x <= y; }),
    predicate<kNumber>("gt", []<class T>(T x, T y) -> bool { return x > y; }),
    predicate<kNumber>("ge", []<class T>(T x, T y) -> bool { return x >= y; }),
    predicate<kNumber>("isnan", []<class T>(T x) -> bool { return x != x; }),
    predicate<kNumber>("isfinite", []<class T>(T x) -> bool { return x - x == 0; }),
    predicate<kNumber>("isinf", []<class T>(T x) -> bool { return (x == x) & (x - x != 0); }),
    predicate<kReal>("isclose",
                     []<class T>(T x, T y, T relative, T absolute) -> bool {
                       const T gap = std::abs(x - y);
                       return (x == y) | ((gap < math::kInfinity<T>)&(
                                             gap <= absolute + relative * std::abs(y)));
                     }),
    predicate<kBoolean>("logical_not", []<class T>(T x) -> bool { return x == 0; }),
    kernel<kInteger | kBoolean>("bitwise_and", 0.3f, []<class T>(T x, T y) -> T { return x & y; }),
    kernel<kInteger | kBoolean>("bitwise_or", 0.3f, []<class T>(T x, T y) -> T { return x | y; }),
    kernel<kInteger | kBoolean>("bitwise_xor", 0.3f, []<class T>(T x, T y) -> T { return x ^ y; }),
    kernel<kInteger | kBoolean>("bitwise_not", 0.3f,
                                []<class T>(T x) -> T { return sizeof(T) == 1 ? x ^ 1 : ~x; }),
    kernel<kInteger>(
        "bitwise_left_shift", 0.5f,
        []<class T>(T x, T y) -> T { return wrapping(y) < 64 ? wrapping(x) << (y & 63) : 0; }),
    kernel<kInteger>("bitwise_right_shift", 0.5f,
                     []<class T>(T x, T y) -> T { return x >> min<uint64_t>(y, 63); }),
};

}  // namespace

EMERY_EXPORT(ArithmeticKernels, {{kKernels, sizeof kKernels / sizeof *kKernels}})

}  // namespace emery::EMERY_ISA

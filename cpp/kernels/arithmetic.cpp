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

template <class T>
T maximum(T x, T y) {
  return (y > x) | (y != y) ? y : x;
}

template <class T>
T minimum(T x, T y) {
  return (y < x) | (y != y) ? y : x;
}

template <class T>
T truncated_quotient(T x, T y) {
  if constexpr (std::is_integral_v<T>) {
    if (y == 0) fail_in_kernel(ErrorKind::Runtime, "ZeroDivisionError: integer division by zero");
    return y == -1 ? negate(x) : x / y;
  } else {
    return std::trunc(x / y);
  }
}

template <class T>
T truncated_remainder(T x, T y) {
  if constexpr (std::is_integral_v<T>) {
    return wrapping(x) - wrapping(truncated_quotient(x, y)) * wrapping(y);
  } else {
    return std::fmod(x, y);
  }
}

template <class T>
bool rounds_down(T remainder, T divisor) {
  return remainder != 0 && (remainder < 0) != (divisor < 0);
}

template <class T>
T floored_quotient(T x, T y) {
  const T remainder = truncated_remainder(x, y);
  if constexpr (std::is_integral_v<T>) {
    return truncated_quotient(x, y) - rounds_down(remainder, y);
  } else {
    // Dividing an exact multiple keeps the quotient consistent with the remainder.
    return y == 0 ? x / y : std::nearbyint((x - remainder) / y) - rounds_down(remainder, y);
  }
}

// `omp simd` loops may not throw, so these run one element at a time.
template <class T, T (*function)(T, T)>
void division_loop(void* output, const void* const* inputs, int64_t count) {
  const T *x = static_cast<const T*>(inputs[0]), *y = static_cast<const T*>(inputs[1]);
  for (int64_t i = 0; i < count; ++i) static_cast<T*>(output)[i] = function(x[i], y[i]);
}

template <class T>
T floored_remainder(T x, T y) {
  const T remainder = truncated_remainder(x, y);
  return rounds_down(remainder, y) ? remainder + y : remainder;
}

#define EMERY_DIVISION(name, function)                                                \
  ElementKernel {                                                                     \
    name, 10, false, division_loop<float, function>, division_loop<double, function>, \
        division_loop<int64_t, function>                                              \
  }

// A cost of 0.3 cycles stands for anything that is bound by memory.
constexpr ElementKernel kKernels[] = {
    kernel<kNumber>("add", 0.3f, []<class T>(T x, T y) -> T { return wrapping(x) + wrapping(y); }),
    kernel<kNumber>("sub", 0.3f, []<class T>(T x, T y) -> T { return wrapping(x) - wrapping(y); }),
    kernel<kNumber>("mul", 0.3f, []<class T>(T x, T y) -> T { return wrapping(x) * wrapping(y); }),
    kernel<kReal>("div", 0.5f, []<class T>(T x, T y) -> T { return x / y; }),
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
    EMERY_DIVISION("trunc_divide", truncated_quotient),
    EMERY_DIVISION("floor_divide", floored_quotient),
    EMERY_DIVISION("fmod", truncated_remainder),
    EMERY_DIVISION("remainder", floored_remainder),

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
    kernel<kReal>("reciprocal", 0.5f, []<class T>(T x) -> T { return 1 / x; }),
    kernel<kReal>("sqrt", 0.7f, []<class T>(T x) -> T { return std::sqrt(x); }),
    kernel<kReal>("rsqrt", 1, []<class T>(T x) -> T { return 1 / std::sqrt(x); }),
    kernel<kReal>("floor", 0.3f, []<class T>(T x) -> T { return std::floor(x); }),
    kernel<kReal>("ceil", 0.3f, []<class T>(T x) -> T { return std::ceil(x); }),
    kernel<kReal>("trunc", 0.3f, []<class T>(T x) -> T { return std::trunc(x); }),
    kernel<kReal>("round", 0.3f, []<class T>(T x) -> T { return std::nearbyint(x); }),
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
    kernel<kNumber>("relu", 0.3f, []<class T>(T x) -> T { return x < 0 ? T{0} : x; }),
    kernel<kReal>("relu_backward", 0.3f,
                  []<class T>(T grad, T result) -> T { return result <= 0 ? T{0} : grad; }),
    kernel<kReal>("leaky_relu", 0.3f,
                  []<class T>(T x, T slope) -> T { return x > 0 ? x : x * slope; }),
    kernel<kReal>("leaky_relu_backward", 0.3f,
                  []<class T>(T grad, T x, T slope) -> T { return x > 0 ? grad : grad * slope; }),
    kernel<kReal>("hardtanh_backward", 0.4f,
                  []<class T>(T grad, T x, T low, T high) -> T {
                    return (x <= low) | (x >= high) ? T{0} : grad;
                  }),
    kernel<kReal>("clamp_backward", 0.4f,
                  []<class T>(T grad, T x, T low, T high) -> T {
                    return (x >= low) & (x <= high) ? grad : T{0};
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

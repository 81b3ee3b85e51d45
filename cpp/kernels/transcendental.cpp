#include "kernels/element_loop.h"
#include "kernels/math.h"

namespace emery::EMERY_ISA {
namespace {

template <bool Cosine, class T>
void sine_loop(void* output, const void* const* inputs, int64_t count) {
  const T* x = static_cast<const T*>(inputs[0]);
  T* result = static_cast<T*>(output);
  math::Bits<T> any_huge = 0;
#pragma omp simd reduction(| : any_huge)
  for (int64_t i = 0; i < count; ++i) any_huge |= std::abs(x[i]) > T{math::kLargestAngle} ? 1 : 0;
  if (any_huge) {
    for (int64_t i = 0; i < count; ++i) result[i] = Cosine ? std::cos(x[i]) : std::sin(x[i]);
    return;
  }
#pragma omp simd
  for (int64_t i = 0; i < count; ++i) result[i] = math::sine<Cosine>(x[i]);
}

template <class T>
T power(T x, T y) {
  if constexpr (std::is_integral_v<T>) {
    if (y < 0) return x == 1 || x == -1 ? (y % 2 ? x : 1) : 0;
    uint64_t result = 1;
    for (uint64_t base = x; y; y /= 2, base *= base) result *= y % 2 ? base : 1;
    return static_cast<T>(result);
  } else {
    return math::pow(x, y);
  }
}

// log(1 + e^x).
template <class T>
T softplus(T x) {
  return max(x, T{0}) + math::log1p(math::exp(-std::abs(x)));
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
    kernel<kReal>("expm1", 1.2f, []<class T>(T x) -> T { return math::expm1(x); }),
    kernel<kReal>("log", 1.5f, []<class T>(T x) -> T { return math::log(x); }),
    kernel<kReal>("log1p", 2, []<class T>(T x) -> T { return math::log1p(x); }),
    kernel<kNumber>("pow", 8, []<class T>(T x, T y) -> T { return power(x, y); }),
    {"sin", 2, false, sine_loop<false, float>, sine_loop<false, double>},
    {"cos", 2, false, sine_loop<true, float>, sine_loop<true, double>},
    kernel<kReal>("tanh", 1.5f, []<class T>(T x) -> T { return math::tanh(x); }),
    kernel<kReal>("sigmoid", 1.5f, []<class T>(T x) -> T { return math::sigmoid(x); }),
    kernel<kReal>("erf", 2.5f, []<class T>(T x) -> T { return math::erf(x); }),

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
    kernel<kReal>("gelu", 2, []<class T>(T x) -> T { return x * math::normal_cdf(x); }),
    kernel<kReal>("gelu_backward", 2.2f,
                  []<class T>(T grad, T x) -> T {
                    return grad * (math::normal_cdf(x) + x * math::normal_density(x));
                  }),
    kernel<kReal>("gelu_tanh", 1.7f, []<class T>(T x) -> T { return x * gelu_gate(x); }),
    kernel<kReal>("gelu_tanh_backward", 2,
                  []<class T>(T grad, T x) -> T {
                    const T gate = gelu_gate(x);
                    return grad * gate *
                           (1 + x * (1 - gate) * (kGeluLinear<T> + 3 * kGeluCubic<T> * x * x));
                  }),
    kernel<kReal>("softplus", 3.5f,
                  []<class T>(T x, T beta, T threshold) -> T {
                    return x * beta > threshold ? x : softplus(x * beta) / beta;
                  }),
    kernel<kReal>("softplus_backward", 1.7f,
                  []<class T>(T grad, T x, T beta, T threshold) -> T {
                    return x * beta > threshold ? grad : grad * math::sigmoid(x * beta);
                  }),
    kernel<kReal>("logsigmoid", 3, []<class T>(T x) -> T { return -softplus(-x); }),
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
};

}  // namespace

EMERY_EXPORT(TranscendentalKernels, {{kKernels, sizeof kKernels / sizeof *kKernels}})

}  // namespace emery::EMERY_ISA

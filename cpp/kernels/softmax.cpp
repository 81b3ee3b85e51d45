#include "kernels/softmax.h"

#include "kernels/panels.h"

namespace emery::EMERY_ISA {
namespace {

// Every other term of the series of e^r from `Power` on, divided by r^Power.
template <class T, int Power>
EMERY_INLINE Vec<T> alternate_terms(Vec<T> square) {
  constexpr T kCoefficient = math::inverse_factorial(Power);
  if constexpr (Power + 2 > (math::kSingle<T> ? 7 : 13)) {
    return broadcast(kCoefficient);
  } else {
    return kCoefficient + square * alternate_terms<T, Power + 2>(square);
  }
}

// Two short chains of multiplications run side by side, where one long one would stall.
template <class T>
EMERY_INLINE Vec<T> taylor_exp(Vec<T> r) {
  const Vec<T> square = r * r;
  return 1 + (r + square * (alternate_terms<T, 2>(square) + r * alternate_terms<T, 3>(square)));
}

// e^x for x <= 0, within 2 ulp. Having no overflow to handle, it is a third shorter than math::exp.
template <class T>
EMERY_INLINE Vec<T> decay(Vec<T> x) {
  using namespace math;
  // The power of two is built 2^64 too large, so that it stays normal where the result is not.
  constexpr T kShifter = kRounder<T> + kExponentBias<T> + 64, kUnderflow = kSingle<T> ? -104 : -746;
  const auto vanishes = x < kUnderflow;
  x = vanishes ? Vec<T>{} : x;
  const Vec<T> shifted = x * std::numbers::log2e_v<T> + kShifter, n = shifted - kShifter;
  const Vec<T> r = (x - n * kLn2High<T>)-n * kLn2Low<T>;
  const auto scale =
      reinterpret_cast<Vec<T>>(reinterpret_cast<Vec<Bits<T>>>(shifted) << kMantissaBits<T>);
  return vanishes ? Vec<T>{} : taylor_exp<T>(r) * scale * T{0x1p-64};
}

template <class T, class Panel>
EMERY_INLINE Vec<T> log_sum_of(const Panel& panel, const T* scores, Vec<T> peak) {
  const Vec<T> sum = panel.sum([&](auto at) { return decay<T>(at.get(scores) - peak); });
  return math::each_lane<T>(sum, [](T lane) { return math::log(lane); });
}

template <class T>
void forward(ClassShape shape, bool log, const T* scores, T* output) {
  for_panels<T>(shape, scores, nullptr, output,
                [log](auto panel, const T* x, const T*, T* y) __attribute__((flatten)) {
                  const Vec<T> peak = panel.peak(x);
                  if (log) {
                    const Vec<T> log_sum = log_sum_of(panel, x, peak);
                    return panel.each([&](auto at) { at.put(y, (at.get(x) - peak) - log_sum); });
                  }
                  const Vec<T> scale = 1 / panel.sum([&](auto at) {
                    const Vec<T> term = decay<T>(at.get(x) - peak);
                    at.put(y, term);
                    return term;
                  });
                  panel.each([&](auto at) { at.put(y, at.get(y) * scale); });
                });
}

template <class T>
void backward(ClassShape shape, bool log, const T* output, const T* grad, T* result) {
  for_panels<T>(
      shape, output, grad, result,
      [log](auto panel, const T* y, const T* dy, T* dx) __attribute__((flatten)) {
        if (log) {
          const Vec<T> total = panel.sum([&](auto at) { return at.get(dy); });
          return panel.each([&](auto at) { at.put(dx, at.get(dy) - decay<T>(at.get(y)) * total); });
        }
        const Vec<T> mean = panel.sum([&](auto at) { return at.get(y) * at.get(dy); });
        panel.each([&](auto at) { at.put(dx, at.get(y) * (at.get(dy) - mean)); });
      });
}

template <class T>
void normalise(ClassShape shape, const T* scores, Normalisers<T> normalisers,
               const T* class_weights, T* spread) {
  for_panels<T>(shape, scores, nullptr, nullptr,
                [=](auto panel, const T* x, const T*, T*) __attribute__((flatten)) {
                  const Vec<T> peak = panel.peak(x), log_sum = log_sum_of(panel, x, peak);
                  panel.set_item(normalisers.peak, peak);
                  panel.set_item(normalisers.log_sum, log_sum);
                  if (!class_weights) return;
                  panel.set_item(spread, panel.sum([&](auto at) {
                    return ((at.get(x) - peak) - log_sum) * at.of_class(class_weights);
                  }));
                });
}

template <class T>
void scaled_probabilities(ClassShape shape, const T* scores, Normalisers<T> normalisers,
                          const T* scale, const T* class_weights, const T* spread_scale,
                          T* result) {
  for_panels<T>(
      shape, scores, nullptr, result,
      [=](auto panel, const T* x, const T*, T* y) __attribute__((flatten)) {
        const Vec<T> peak = panel.of_item(normalisers.peak);
        const Vec<T> factor = panel.of_item(scale) * decay<T>(-panel.of_item(normalisers.log_sum));
        panel.each([&](auto at) { at.put(y, decay<T>(at.get(x) - peak) * factor); });
        if (!class_weights) return;
        const Vec<T> share = panel.of_item(spread_scale);
        panel.each([&](auto at) { at.put(y, at.get(y) - share * at.of_class(class_weights)); });
      });
}

template <class T>
constexpr SoftmaxKernels<T> kTable{forward<T>, backward<T>, normalise<T>, scaled_probabilities<T>};

}  // namespace

EMERY_EXPORT_REAL(SoftmaxKernels, kTable)

}  // namespace emery::EMERY_ISA

#include "ops/resample.h"

#include <algorithm>
#include <cmath>

#include "ops/creation.h"
#include "ops/mixing.h"

namespace emery {
namespace {

template <class T>
class MixtureBuilder {
 public:
  MixtureBuilder(int64_t inputs, int64_t outputs, int most_taps, DType dtype)
      : mixture_{inputs, outputs, empty({outputs * most_taps}, DType::Int64),
                 empty({outputs * most_taps}, DType::Int64), empty({outputs * most_taps}, dtype)} {}

  void add(int64_t target, int64_t source, T weight) {
    mixture_.targets.data<int64_t>()[count_] = target;
    mixture_.sources.data<int64_t>()[count_] = source;
    mixture_.weights.data<T>()[count_++] = weight;
  }

  Mixture finish() {
    for (Tensor* list : {&mixture_.targets, &mixture_.sources, &mixture_.weights})
      *list = list->alias({count_}, {1});
    return mixture_;
  }

 private:
  Mixture mixture_;
  int64_t count_ = 0;
};

template <class T>
Mixture picking(int64_t inputs, const Tensor& index, DType dtype) {
  const Tensor sources = packed(index, DType::Int64);
  MixtureBuilder<T> builder(inputs, index.numel(), 1, dtype);
  for (int64_t i = 0; i < index.numel(); ++i) {
    const int64_t source = sources.data<int64_t>()[i];
    if (source >= 0 && source < inputs) builder.add(i, source, 1);
  }
  return builder.finish();
}

// Keys' cubic convolution kernel, with the parameter that PyTorch and OpenCV use.
template <class T>
T cubic_weight(T distance) {
  constexpr T a = -0.75;
  if (distance <= 1) return ((a + 2) * distance - (a + 3)) * distance * distance + 1;
  return a * (((distance - 5) * distance + 8) * distance - 4);
}

// Positions are computed in T, so that those on a boundary fall on the side where PyTorch's do.
template <class T>
Mixture along_axis(int64_t inputs, ResizedAxis axis, Interpolation mode, bool align_corners,
                   DType dtype) {
  using enum Interpolation;
  const int64_t outputs = axis.size;
  MixtureBuilder<T> builder(inputs, outputs, mode == kCubic ? 4 : mode == kLinear ? 2 : 1, dtype);
  const T step = align_corners     ? static_cast<T>(inputs - 1) / std::max<int64_t>(outputs - 1, 1)
                 : axis.factor > 0 ? static_cast<T>(1 / axis.factor)
                                   : static_cast<T>(inputs) / outputs;
  for (int64_t i = 0; i < outputs; ++i) {
    const auto tap = [&](double position, T weight) {
      if (weight != 0) builder.add(i, std::clamp<double>(position, 0, inputs - 1), weight);
    };
    const T position = align_corners ? step * i : std::fma(step, i + T{0.5}, T{-0.5});
    const T below = std::floor(position), fraction = position - below;
    if (mode == kNearest || mode == kNearestExact) {
      tap(std::floor(static_cast<float>(step * (mode == kNearest ? i : i + 0.5))), 1);
    } else if (mode == kCubic) {
      for (int k = -1; k <= 2; ++k) tap(below + k, cubic_weight(std::abs(k - fraction)));
    } else if (inputs == outputs) {
      tap(i, 1);
    } else if (position < 0 || below >= inputs - 1) {
      tap(below, 1);
    } else {
      tap(below, 1 - fraction);
      tap(below + 1, fraction);
    }
  }
  return builder.finish();
}

DType check_planes(const char* op, const Tensor& input) {
  EMERY_CHECK(input.ndim() >= 2 && input.size(-2) > 0 && input.size(-1) > 0, op,
              ": needs planes that are not empty, but got the shape ", input.shape());
  return common_real_type(op, {input});
}

}  // namespace

Tensor interpolate(const Tensor& input, ResizedAxis height, ResizedAxis width, Interpolation mode,
                   bool align_corners) {
  const DType dtype = check_planes("interpolate", input);
  EMERY_CHECK(height.size > 0 && width.size > 0,
              "interpolate: the new size must be positive, but is ",
              Dims({height.size, width.size}));
  check_shape("interpolate", {height.size, width.size, 4});
  return with_real(dtype, [&]<class T>(T) {
    return mix_planes("interpolate",
                      along_axis<T>(input.size(-2), height, mode, align_corners, dtype),
                      along_axis<T>(input.size(-1), width, mode, align_corners, dtype), input);
  });
}

Tensor take_grid(const Tensor& input, const Tensor& rows, const Tensor& columns) {
  const DType dtype = check_planes("take_grid", input);
  return with_real(dtype, [&]<class T>(T) {
    return mix_planes("take_grid", picking<T>(input.size(-2), rows, dtype),
                      picking<T>(input.size(-1), columns, dtype), input);
  });
}

}  // namespace emery

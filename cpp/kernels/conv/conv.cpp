#include "kernels/conv.h"

#include "core/parallel.h"
#include "kernels/denormals.h"
#include "kernels/simd.h"

namespace emery::EMERY_ISA {
namespace {

// Calls visit(input, weight, output) with the offsets of every product that joins output channel
// `out` of `image` to input channel `in` of its group.
template <class Visit>
void for_each_product(const ConvShape& s, int64_t image, int64_t out, int64_t in, Visit visit) {
  const int64_t depth = s.in_channels / s.groups, group = out / (s.out_channels / s.groups);
  const WindowAxis r = s.rows, c = s.columns;
  for (int64_t i = 0; i < r.kernel; ++i) {
    for (int64_t j = 0; j < c.kernel; ++j) {
      const int64_t weight = ((out * depth + in) * r.kernel + i) * c.kernel + j;
      for (int64_t y = 0; y < r.output; ++y) {
        const int64_t row = y * r.stride - r.padding + i * r.dilation;
        if (row < 0 || row >= r.input) continue;
        for (int64_t x = 0; x < c.output; ++x) {
          const int64_t column = x * c.stride - c.padding + j * c.dilation;
          if (column < 0 || column >= c.input) continue;
          visit(((image * s.in_channels + group * depth + in) * r.input + row) * c.input + column,
                weight, ((image * s.out_channels + out) * r.output + y) * c.output + x);
        }
      }
    }
  }
}

double cycles_per_image(const ConvShape& s) {
  return static_cast<double>(s.out_channels) * (s.in_channels / s.groups) * s.rows.output *
         s.columns.output * s.rows.kernel * s.columns.kernel;
}

template <class T>
void forward(const ConvShape& s, const T* input, const T* weight, const T* bias, T* output) {
  const int64_t area = s.rows.output * s.columns.output;
  parallel_for(s.batch, cycles_per_image(s), [&](int64_t begin, int64_t end) {
    const FlushDenormals flush;
    for (int64_t plane = begin * s.out_channels; plane < end * s.out_channels; ++plane) {
      const int64_t out = plane % s.out_channels;
      for (int64_t i = 0; i < area; ++i) output[plane * area + i] = bias ? bias[out] : 0;
      for (int64_t in = 0; in < s.in_channels / s.groups; ++in) {
        for_each_product(s, plane / s.out_channels, out, in, [&](int64_t x, int64_t w, int64_t y) {
          output[y] += input[x] * weight[w];
        });
      }
    }
  });
}

template <class T>
void input_gradient(const ConvShape& s, const T* grad_output, const T* weight, T* grad_input) {
  const int64_t volume = s.in_channels * s.rows.input * s.columns.input;
  parallel_for(s.batch, cycles_per_image(s), [&](int64_t begin, int64_t end) {
    const FlushDenormals flush;
    for (int64_t i = begin * volume; i < end * volume; ++i) grad_input[i] = 0;
    for (int64_t plane = begin * s.out_channels; plane < end * s.out_channels; ++plane) {
      for (int64_t in = 0; in < s.in_channels / s.groups; ++in) {
        for_each_product(
            s, plane / s.out_channels, plane % s.out_channels, in,
            [&](int64_t x, int64_t w, int64_t y) { grad_input[x] += grad_output[y] * weight[w]; });
      }
    }
  });
}

template <class T>
void weight_gradient(const ConvShape& s, const T* grad_output, const T* input, T* grad_weight,
                     T* grad_bias) {
  const int64_t area = s.rows.output * s.columns.output;
  const int64_t filter = s.in_channels / s.groups * s.rows.kernel * s.columns.kernel;
  const double cycles = cycles_per_image(s) * s.batch / s.out_channels;
  parallel_for(s.out_channels, cycles, [&](int64_t begin, int64_t end) {
    const FlushDenormals flush;
    for (int64_t out = begin; out < end; ++out) {
      for (int64_t i = 0; i < filter; ++i) grad_weight[out * filter + i] = 0;
      double total = 0;
      for (int64_t image = 0; image < s.batch; ++image) {
        for (int64_t in = 0; in < s.in_channels / s.groups; ++in) {
          for_each_product(s, image, out, in, [&](int64_t x, int64_t w, int64_t y) {
            grad_weight[w] += grad_output[y] * input[x];
          });
        }
        const T* plane = grad_output + (image * s.out_channels + out) * area;
        for (int64_t i = 0; i < area; ++i) total += plane[i];
      }
      if (grad_bias) grad_bias[out] = static_cast<T>(total);
    }
  });
}

template <class T>
constexpr ConvKernels<T> kTable{forward<T>, input_gradient<T>, weight_gradient<T>};

}  // namespace

EMERY_EXPORT_REAL(ConvKernels, kTable)

}  // namespace emery::EMERY_ISA

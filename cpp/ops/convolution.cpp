// A convolution is linear in its input, its weight and, in the backward pass, its output's
// gradient. So each of the three kernels' derivatives is made of the other two.

#include "ops/convolution.h"

#include <utility>

#include "autograd/history.h"
#include "kernels/conv.h"
#include "ops/creation.h"
#include "ops/matmul.h"
#include "ops/reduction.h"
#include "ops/views.h"

namespace emery {
namespace {

constexpr WindowAxis kNoAxis{1, 1, 1, 1, 0, 1};

struct Problem {
  const char* op;
  ConvShape shape;
  bool has_rows;

  Dims image_shape(int64_t channels, int64_t rows, int64_t columns) const {
    return has_rows ? Dims{shape.batch, channels, rows, columns}
                    : Dims{shape.batch, channels, columns};
  }
  Dims input_shape() const {
    return image_shape(shape.in_channels, shape.rows.input, shape.columns.input);
  }
  Dims output_shape() const {
    return image_shape(shape.out_channels, shape.rows.output, shape.columns.output);
  }
  Dims weight_shape() const {
    Dims dims =
        image_shape(shape.in_channels / shape.groups, shape.rows.kernel, shape.columns.kernel);
    dims[0] = shape.out_channels;
    return dims;
  }
  Tensor channel_sums(const Tensor& images) const {
    return sum(images, has_rows ? Dims{0, 2, 3} : Dims{0, 2});
  }
};

Tensor input_gradient(const Problem& problem, const Tensor& grad, const Tensor& weight,
                      const Tensor& bias = {});
Tensor weight_gradient(const Problem& problem, const Tensor& grad, const Tensor& input,
                       const Tensor& grad_bias = {});

Tensor forward(const Problem& problem, const Tensor& input, const Tensor& weight,
               const Tensor& bias = {}) {
  Tensor output = empty(problem.output_shape(), input.dtype());
  if (output.numel() > 0) {
    with_real(input.dtype(), [&]<class T>(T) {
      kernels<ConvKernels<T>>().forward(problem.shape, packed(input).data<T>(),
                                        packed(weight).data<T>(), packed(bias).data_or_null<T>(),
                                        output.data<T>());
    });
  }
  if (tracks(input, weight, bias)) {
    record(problem.op, {output}, {input, weight, bias},
           {needed_by(weight, input), needed_by(input, weight)}, [problem](Backward& pass) {
             const Tensor grad = contiguous(pass.grad());
             // The weight kernel sums the bias's gradient on its way, but records no history for
             // it.
             const bool fuses_bias =
                 pass.needs(1) && pass.needs(2) && !grad_enabled() && grad.numel() > 0;
             const Tensor grad_bias = fuses_bias ? empty({grad.size(1)}, grad.dtype()) : Tensor();
             if (pass.needs(1))
               pass.set(1, weight_gradient(problem, grad, pass.saved(0), grad_bias));
             if (pass.needs(2)) pass.set(2, fuses_bias ? grad_bias : problem.channel_sums(grad));
             if (pass.needs(0)) pass.set(0, input_gradient(problem, grad, pass.saved(1)));
           });
  }
  return output;
}

Tensor input_gradient(const Problem& problem, const Tensor& grad, const Tensor& weight,
                      const Tensor& bias) {
  Tensor result = empty(problem.input_shape(), grad.dtype());
  if (result.numel() > 0) {
    with_real(grad.dtype(), [&]<class T>(T) {
      kernels<ConvKernels<T>>().input_gradient(problem.shape, packed(grad).data<T>(),
                                               packed(weight).data<T>(),
                                               packed(bias).data_or_null<T>(), result.data<T>());
    });
  }
  if (tracks(grad, weight, bias)) {
    record(problem.op, {result}, {grad, weight, bias},
           {needed_by(weight, grad), needed_by(grad, weight)}, [problem](Backward& pass) {
             const Tensor upstream = contiguous(pass.grad());
             if (pass.needs(0)) pass.set(0, forward(problem, upstream, pass.saved(1)));
             if (pass.needs(1)) pass.set(1, weight_gradient(problem, pass.saved(0), upstream));
             if (pass.needs(2)) pass.set(2, problem.channel_sums(upstream));
           });
  }
  return result;
}

Tensor weight_gradient(const Problem& problem, const Tensor& grad, const Tensor& input,
                       const Tensor& grad_bias) {
  if (grad.numel() == 0) return zeros(problem.weight_shape(), grad.dtype());
  Tensor result = empty(problem.weight_shape(), grad.dtype());
  with_real(grad.dtype(), [&]<class T>(T) {
    kernels<ConvKernels<T>>().weight_gradient(problem.shape, packed(grad).data<T>(),
                                              packed(input).data<T>(), result.data<T>(),
                                              grad_bias.data_or_null<T>());
  });
  if (tracks(grad, input)) {
    record(problem.op, {result}, {grad, input}, {needed_by(input, grad), needed_by(grad, input)},
           [problem](Backward& pass) {
             if (pass.needs(0)) pass.set(0, forward(problem, pass.saved(1), pass.grad()));
             if (pass.needs(1)) pass.set(1, input_gradient(problem, pass.saved(0), pass.grad()));
           });
  }
  return result;
}

bool is_covered(const WindowAxis& axis) {
  return axis.kernel == axis.input && axis.output == 1 && axis.padding == 0 && axis.dilation == 1;
}

// An axis that the filter covers is only more channels, and the kernels do best with many. A text
// CNN's filter covers the embedding; one that covers everything is a dense layer.
Tensor convolve(const Problem& problem, const Tensor& input, const Tensor& weight,
                const Tensor& bias) {
  const bool rows = is_covered(problem.shape.rows), columns = is_covered(problem.shape.columns);
  if (problem.shape.groups > 1 || !(columns || (rows && problem.has_rows)))
    return forward(problem, contiguous(input), weight, bias);
  if (rows && columns)
    return with_shape(linear(flatten(input, 1), flatten(weight, 1), bias), problem.output_shape());
  Problem line = problem;
  line.has_rows = false;
  if (columns) std::swap(line.shape.rows, line.shape.columns);
  line.shape.in_channels *= std::exchange(line.shape.rows, kNoAxis).input;
  const auto fold = [&](const Tensor& images) {
    return contiguous(flatten(columns ? transpose(images, 2, 3) : images, 1, 2));
  };
  return with_shape(forward(line, fold(input), fold(weight), bias), problem.output_shape());
}

// Checks the arguments of a convolution, and works out its geometry.
class Arguments {
 public:
  Arguments(const char* op, int axes, const Tensor& input, const Tensor& weight,
            const ConvOptions& options)
      : op_(op), axes_(axes), input_(input), weight_(weight), options_(options) {
    EMERY_CHECK(input.ndim() == axes + 1 || input.ndim() == axes + 2, op, ": inputs are ", layout(),
                ", with N optional, but this one has shape ", input.shape());
    EMERY_CHECK(weight.ndim() == axes + 2 && weight.numel() > 0, op, ": the weight must have ",
                axes + 2, " dimensions, none of them empty, but has shape ", weight.shape());
    EMERY_CHECK(options.groups > 0 && weight.size(0) % options.groups == 0, op, ": the weight ",
                weight.shape(), " cannot be split into ", options.groups, " groups");
  }

  Problem problem(bool transposed, const Tensor& bias) const {
    const int64_t first = weight_.size(0), second = weight_.size(1) * options_.groups;
    const int64_t expected = transposed ? first : second, produced = transposed ? second : first;
    EMERY_CHECK(input_.size(-axes_ - 1) == expected, op_, ": the weight expects ", expected,
                " input channels, but the input ", input_.shape(), " has ", input_.size(-axes_ - 1),
                "; inputs are ", layout());
    EMERY_CHECK(!bias || bias.shape() == Dims{produced}, op_, ": the bias must have shape (",
                produced, ",), but has shape ", bias.shape());
    common_real_type(op_, {input_, weight_, bias});
    const int64_t batch = input_.ndim() == axes_ + 2 ? input_.size(0) : 1;
    const WindowAxis rows = axes_ == 2 ? window(0, transposed) : kNoAxis;
    return {op_,
            {batch, second, first, options_.groups, rows, window(axes_ - 1, transposed)},
            axes_ == 2};
  }

 private:
  // Far beyond any real value, and small enough that no product of two overflows.
  static constexpr int64_t kLargestOption = int64_t{1} << 24;

  const char* layout() const { return axes_ == 2 ? "(N, C, H, W)" : "(N, C, L)"; }

  int64_t option(const char* name, const Dims& values, int axis, int64_t least) const {
    EMERY_CHECK(values.size() == 1 || values.size() == axes_, op_, ": ", name,
                " must be one number or ", axes_, ", but is ", values);
    const int64_t value = values[values.size() == 1 ? 0 : axis];
    EMERY_CHECK(value >= least && value <= kLargestOption, op_, ": ", name, " must be from ", least,
                " to ", kLargestOption, ", but is ", values);
    return value;
  }

  WindowAxis window(int axis, bool transposed) const {
    const Dims& padding = options_.padding;
    const bool uneven = padding.size() == 2 * axes_;
    const int64_t before = option("padding", uneven ? padding.slice(0, axes_) : padding, axis, 0);
    const int64_t after =
        uneven ? option("padding", padding.slice(axes_, 2 * axes_), axis, 0) : before;
    const int64_t stride = option("stride", options_.stride, axis, 1),
                  dilation = option("dilation", options_.dilation, axis, 1);
    const int64_t size = input_.size(axis - axes_), kernel = weight_.size(2 + axis),
                  reach = (kernel - 1) * dilation + 1;
    EMERY_CHECK(size > 0, op_, ": the input ", input_.shape(), " has an empty spatial dimension");
    if (!transposed) {
      EMERY_CHECK(size + before + after >= reach, op_, ": the kernel spans ", reach,
                  " positions, but the input ", input_.shape(), " has only ", size + before + after,
                  " with its padding");
      return {size, (size + before + after - reach) / stride + 1, kernel, stride, before, dilation};
    }
    const int64_t extra = option("output_padding", options_.output_padding, axis, 0);
    EMERY_CHECK(extra < stride || extra < dilation, op_,
                ": output_padding must be smaller than the stride or the dilation, but is ", extra);
    const int64_t grown = (size - 1) * stride + reach + extra - before - after;
    EMERY_CHECK(grown > 0, op_, ": a padding of ", padding, " leaves no output for the input ",
                input_.shape());
    return {grown, size, kernel, stride, before, dilation};
  }

  const char* op_;
  int axes_;
  const Tensor &input_, &weight_;
  const ConvOptions& options_;
};

}  // namespace

Tensor convolution(int axes, const Tensor& input, const Tensor& weight, const Tensor& bias,
                   const ConvOptions& options) {
  const Problem problem =
      Arguments(axes == 1 ? "conv1d" : "conv2d", axes, input, weight, options).problem(false, bias);
  if (input.ndim() == axes + 2) return convolve(problem, input, weight, bias);
  return squeeze(convolve(problem, unsqueeze(input, 0), weight, bias), {0});
}

Tensor transposed_convolution(int axes, const Tensor& input, const Tensor& weight,
                              const Tensor& bias, const ConvOptions& options) {
  const char* op = axes == 1 ? "conv_transpose1d" : "conv_transpose2d";
  const Problem problem = Arguments(op, axes, input, weight, options).problem(true, bias);
  const bool batched = input.ndim() == axes + 2;
  const Tensor output =
      input_gradient(problem, contiguous(batched ? input : unsqueeze(input, 0)), weight, bias);
  return batched ? output : squeeze(output, {0});
}

}  // namespace emery

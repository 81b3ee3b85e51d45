#include "ops/reduction.h"

#include <algorithm>

#include "autograd/history.h"
#include "ops/creation.h"
#include "ops/elementwise.h"
#include "ops/indexing.h"
#include "ops/strided/reducer.h"
#include "ops/views.h"

namespace emery {
namespace {

const ReduceKernels& reductions() { return kernels<ReduceKernels>(); }

// The shapes of one reduction.
struct Plan {
  Plan(const Dims& input_shape, AxisSet axes, bool keepdim) : axes(axes), kept_shape(input_shape) {
    for (int d = 0; d < input_shape.size(); ++d) {
      if (contains(axes, d)) count *= std::exchange(kept_shape[d], 1);
      if (keepdim || !contains(axes, d)) shape.push_back(kept_shape[d]);
    }
  }
  Plan(const char* op, const Tensor& input, const Dims& dims, bool keepdim)
      : Plan(input.shape(), axes_of(op, input, dims), keepdim) {}

  // A fresh result, seen with its reduced axes.
  Tensor with_axes(const Tensor& result) const {
    return shape.size() == kept_shape.size()
               ? result
               : result.alias(kept_shape, contiguous_strides(kept_shape));
  }

  Tensor reduce(const ReduceKernel& kernel, const Tensor& input, DType dtype, double divisor = 1,
                const Tensor& centres = {}) const {
    Tensor result = empty(shape, dtype);
    reduce_elements(input, {kernel, axes, with_axes(result), divisor, centres});
    return result;
  }

  // A result or its gradient, ready to broadcast against the input.
  Tensor unfold(const Tensor& reduced) const {
    return reduced.ndim() == kept_shape.size() || reduced.ndim() == 0
               ? reduced
               : reshape(reduced, kept_shape);
  }

  Plan keeping_axes() const {
    Plan plan = *this;
    plan.shape = kept_shape;
    return plan;
  }

  Dims dims() const {
    Dims list;
    for (int d = 0; d < kept_shape.size(); ++d) {
      if (contains(axes, d)) list.push_back(d);
    }
    return list;
  }

  AxisSet axes;
  Dims kept_shape, shape;
  int64_t count = 1;
};

void check_floating(const char* op, const Tensor& input) {
  EMERY_CHECK(is_floating(input.dtype()), op, ": needs a floating-point tensor, but got ",
              input.dtype(), "; convert with .float()");
}

Tensor total(const char* op, const Plan& plan, const Tensor& input, DType dtype, double divisor) {
  Tensor result = plan.reduce(reductions().sum, input, dtype, divisor);
  if (tracks(input)) {
    record(op, {result}, {input}, {}, [plan, divisor](Backward& pass) {
      const Tensor share = divisor == 1 ? pass.grad() : pass.grad() / divisor;
      pass.set(0, expand(plan.unfold(share), pass.input_shape(0)));
    });
  }
  return result;
}

DType total_type(const Tensor& input, std::optional<DType> dtype) {
  return dtype.value_or(is_floating(input.dtype()) ? input.dtype() : DType::Int64);
}

// The product of the other elements. Zeros are replaced by ones that keep their gradient, and the
// zeros among the others are put back as their sum, so that second derivatives are right too.
Tensor product_of_others(const Tensor& x, const Dims& dims) {
  const Tensor is_zero = op::eq(x, 0), safe = op::where(is_zero, 1, x),
               zero = op::where(is_zero, x, 0);
  const Tensor other_zeros = sum(is_zero, dims, true) - cast(is_zero, DType::Int64);
  const Tensor lone_zero = op::where(op::eq(other_zeros, 1), sum(zero, dims, true) - zero, 0);
  return prod(safe, dims, true, {}) / safe * op::where(op::eq(other_zeros, 0), 1, lone_zero);
}

const char* name_of(Extreme which) { return which == Extreme::kLargest ? "max" : "min"; }

void check_not_empty(Extreme which, const Tensor& input, const Plan& plan, bool has_dim) {
  if (plan.count > 0) return;
  fail(has_dim ? ErrorKind::Index : ErrorKind::Runtime,
       {name_of(which), ": there is nothing to choose from in a tensor of shape ", input.shape()});
}

Tensor truth(const char* op, bool of_all, const Tensor& input, const Dims& dims, bool keepdim) {
  const Plan plan(op, input, dims, keepdim);
  const DType dtype = input.dtype() == DType::UInt8 ? DType::UInt8 : DType::Bool;
  if (plan.count == 0) return full(plan.shape, of_all, dtype);
  return plan.reduce(of_all ? reductions().min : reductions().max, cast(input, DType::Bool), dtype);
}

}  // namespace

AxisSet axes_of(const char* op, const Tensor& input, const Dims& dims) {
  AxisSet axes = dims.empty() ? kAllAxes : 0;
  for (int64_t dim : dims) {
    const int axis = wrap_dim(op, dim, input.ndim());
    EMERY_CHECK(!contains(axes, axis), op, ": the dims ", dims, " name dimension ", axis, " twice");
    axes |= 1u << axis;
  }
  return axes;
}

Tensor sum(const Tensor& input, const Dims& dims, bool keepdim, std::optional<DType> dtype) {
  return total("sum", {"sum", input, dims, keepdim}, dtype ? cast(input, *dtype) : input,
               total_type(input, dtype), 1);
}

Tensor nansum(const Tensor& input, const Dims& dims, bool keepdim, std::optional<DType> dtype) {
  const Tensor values = dtype ? cast(input, *dtype) : input;
  if (tracks(values)) return sum(op::where(op::isnan(values), 0, values), dims, keepdim);
  return Plan("nansum", input, dims, keepdim)
      .reduce(reductions().sum_without_nan, values, total_type(input, dtype));
}

Tensor mean(const Tensor& input, const Dims& dims, bool keepdim, std::optional<DType> dtype) {
  const Tensor values = dtype ? cast(input, *dtype) : input;
  check_floating("mean", values);
  const Plan plan("mean", input, dims, keepdim);
  return total("mean", plan, values, values.dtype(), static_cast<double>(plan.count));
}

Tensor sum_to(const Tensor& input, const Dims& shape) {
  const int added = input.ndim() - shape.size();
  AxisSet axes = 0;
  for (int d = 0; d < input.ndim(); ++d) {
    if (d < added || shape[d - added] != input.size(d)) axes |= 1u << d;
  }
  if (axes == 0) return input;
  Plan plan(input.shape(), axes, true);
  plan.shape = shape;
  return total("sum", plan, input, input.dtype(), 1);
}

Tensor prod(const Tensor& input, const Dims& dims, bool keepdim, std::optional<DType> dtype) {
  const Tensor values = dtype ? cast(input, *dtype) : input;
  const Plan plan("prod", input, dims, keepdim);
  Tensor result = plan.reduce(reductions().product, values, total_type(input, dtype));
  if (tracks(values)) {
    record("prod", {result}, {values}, {values, result}, [plan](Backward& pass) {
      const Tensor x = pass.saved(0), product = plan.unfold(pass.saved(1));
      const bool has_zero = item<int64_t>(any(op::eq(product, 0)));
      pass.set(0, plan.unfold(pass.grad()) *
                      (has_zero ? product_of_others(x, plan.dims()) : product / x));
    });
  }
  return result;
}

Tensor variance(const Tensor& input, const Dims& dims, double correction, bool keepdim) {
  check_floating("var", input);
  const Plan plan("var", input, dims, keepdim);
  const double count = static_cast<double>(plan.count), freedom = std::max(count - correction, 0.0);
  // Two passes: squares about the mean lose nothing far from the origin.
  const Tensor centres =
      plan.keeping_axes().reduce(reductions().precise_sum, input, DType::Float64, count);
  Tensor result =
      plan.reduce(reductions().squared_deviations, input, input.dtype(), freedom, centres);
  if (tracks(input)) {
    record("var", {result}, {input}, {input}, [plan, freedom](Backward& pass) {
      const Tensor x = pass.saved(0);
      pass.set(0, plan.unfold(pass.grad() * (2 / freedom)) * (x - mean(x, plan.dims(), true)));
    });
  }
  return result;
}

Tensor logsumexp(const Tensor& input, const Dims& dims, bool keepdim) {
  if (!is_floating(input.dtype())) return logsumexp(cast(input, default_dtype()), dims, keepdim);
  const Plan plan("logsumexp", input, dims, keepdim);
  const DType computed = compute_type(input.dtype());
  const Tensor largest = plan.reduce(reductions().max, input, computed);
  const Tensor shift = op::where(op::isfinite(largest), largest, 0);
  const Tensor sums =
      plan.reduce(reductions().shifted_exponentials, input, computed, 1, plan.with_axes(shift));
  Tensor result = cast(op::log(sums) + shift, input.dtype());
  if (tracks(input)) {
    record("logsumexp", {result}, {input}, {input, result}, [plan](Backward& pass) {
      pass.set(0, plan.unfold(pass.grad()) * op::exp(pass.saved(0) - plan.unfold(pass.saved(1))));
    });
  }
  return result;
}

Tensor euclidean_norm(const Tensor& input, const Dims& dims, bool keepdim) {
  check_floating("norm", input);
  const Plan plan("norm", input, dims, keepdim);
  const Tensor squares = plan.reduce(reductions().squares, input, DType::Float64, 1, Operand(0.0));
  Tensor result = cast(op::sqrt(squares), input.dtype());
  if (tracks(input)) {
    record("norm", {result}, {input}, {input, result}, [plan](Backward& pass) {
      const Tensor norm = pass.saved(1), vanishes = op::eq(norm, 0);
      const Tensor scale = op::where(vanishes, 0, pass.grad() / op::where(vanishes, 1, norm));
      pass.set(0, pass.saved(0) * plan.unfold(scale));
    });
  }
  return result;
}

Tensor any(const Tensor& input, const Dims& dims, bool keepdim) {
  return truth("any", false, input, dims, keepdim);
}
Tensor all(const Tensor& input, const Dims& dims, bool keepdim) {
  return truth("all", true, input, dims, keepdim);
}

Tensor extreme(Extreme which, const Tensor& input, const Dims& dims, bool keepdim) {
  const Plan plan(name_of(which), input, dims, keepdim);
  check_not_empty(which, input, plan, !dims.empty());
  Tensor result = plan.reduce(which == Extreme::kLargest ? reductions().max : reductions().min,
                              input, input.dtype());
  if (tracks(input)) {
    record(name_of(which), {result}, {input}, {input, result}, [plan](Backward& pass) {
      const Tensor x = pass.saved(0),
                   wins = op::bitwise_or(op::eq(x, plan.unfold(pass.saved(1))), op::isnan(x));
      pass.set(0, op::where(wins, plan.unfold(pass.grad()) / sum(wins, plan.dims(), true), 0));
    });
  }
  return result;
}

std::pair<Tensor, Tensor> locate_extreme(Extreme which, const Tensor& input,
                                         std::optional<int64_t> dim, bool keepdim) {
  if (!dim) {
    const auto [value, index] = locate_extreme(which, flatten(input), 0, false);
    const Dims shape = Dims::filled(keepdim ? input.ndim() : 0, 1);
    return keepdim ? std::pair{view(value, shape), view(index, shape)} : std::pair{value, index};
  }
  const Plan plan(name_of(which), input, {*dim}, keepdim);
  check_not_empty(which, input, plan, true);
  Tensor values = empty(plan.shape, input.dtype()), indices = empty(plan.shape, DType::Int64);
  reduce_elements(input, {which == Extreme::kLargest ? reductions().argmax : reductions().argmin,
                          plan.axes,
                          plan.with_axes(values),
                          1,
                          {},
                          plan.with_axes(indices)});
  if (tracks(input)) {
    record(name_of(which), {values}, {input}, {indices},
           [shape = plan.kept_shape, dim = *dim](Backward& pass) {
             const Tensor grad = zeros(pass.input_shape(0), pass.grad().dtype());
             pass.set(0, scatter_(grad, dim, reshape(pass.saved(0), shape),
                                  reshape(pass.grad(), shape), Write::kAdd));
           });
  }
  return {values, indices};
}

}  // namespace emery

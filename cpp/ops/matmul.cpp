#include "ops/matmul.h"

#include "autograd/history.h"
#include "core/parallel.h"
#include "kernels/gemm.h"
#include "ops/creation.h"
#include "ops/elementwise.h"
#include "ops/views.h"

namespace emery {
namespace {

template <class T>
MatrixRef<const T> matrix_of(const Tensor& tensor) {
  return {tensor.data<T>(), tensor.stride(-2), tensor.stride(-1)};
}

template <class T>
Gemm<T> product_of(const Tensor& a, const Tensor& b, const Tensor& result) {
  return {a.size(-2),      b.size(-1),       a.size(-1), matrix_of<T>(a),
          matrix_of<T>(b), result.data<T>(), b.size(-1)};
}

PoolVector<GemmOffsets> batch_offsets(const Tensor& a, const Tensor& b, const Tensor& result) {
  PoolVector<GemmOffsets> offsets(result.numel() / (result.size(-2) * result.size(-1)));
  // Each axis, from the innermost on, repeats the offsets so far at its strides.
  for (int64_t axis = -3, known = 1; axis >= -result.ndim(); known *= result.size(axis--)) {
    const auto stride = [axis](const Tensor& t) {
      return -axis <= t.ndim() && t.size(axis) > 1 ? t.stride(axis) : 0;
    };
    const int64_t down_a = stride(a), down_b = stride(b), down_c = stride(result);
    for (int64_t i = 0, size = result.size(axis); i < known; ++i) {
      const auto [at_a, at_b, at_c] = offsets[i];
      for (int64_t j = 1; j < size; ++j)
        offsets[j * known + i] = {at_a + j * down_a, at_b + j * down_b, at_c + j * down_c};
    }
  }
  return offsets;
}

void multiply_integers(const Gemm<uint64_t>& p, std::span<const GemmOffsets> batch) {
  parallel_for(batch.size() * p.m, static_cast<double>(p.n) * p.k, [&](int64_t begin, int64_t end) {
    for (int64_t row = begin; row < end; ++row) {
      const GemmOffsets& at = batch[row / p.m];
      const uint64_t* a = p.a.data + at.a + row % p.m * p.a.row_stride;
      uint64_t* c = p.c + at.c + row % p.m * p.c_row_stride;
      std::fill_n(c, p.n, 0);
      for (int64_t k = 0; k < p.k; ++k) {
        const uint64_t factor = a[k * p.a.column_stride], *b = p.b.data + at.b + k * p.b.row_stride;
        for (int64_t j = 0; j < p.n; ++j) c[j] += factor * b[j * p.b.column_stride];
      }
    }
  });
}

bool is_column_major(const Tensor& tensor) {
  return tensor.stride(-2) == 1 && tensor.stride(-1) > 1;
}

// Both have at least two axes, and their inner sizes agree.
Tensor multiply(const Tensor& a, const Tensor& b) {
  Dims shape = broadcast_shapes("matmul: in the batch dimensions", a.shape().slice(0, a.ndim() - 2),
                                b.shape().slice(0, b.ndim() - 2));
  shape.push_back(a.size(-2));
  shape.push_back(b.size(-1));
  Tensor result = empty(shape, a.dtype());
  if (result.numel() > 0 && a.dtype() == DType::Int64) {
    multiply_integers(product_of<uint64_t>(a, b, result), batch_offsets(a, b, result));
  } else if (result.numel() > 0) {
    with_real(a.dtype(), [&]<class T>(T) {
      const GemmKernels<T>& kernel = kernels<GemmKernels<T>>();
      if (shape.size() == 2) return kernel.gemm(product_of<T>(a, b, result));
      const PoolVector<GemmOffsets> offsets = batch_offsets(a, b, result);
      kernel.gemm_batch(product_of<T>(a, b, result), offsets.data(), offsets.size());
    });
  }
  if (tracks(a, b)) {
    // Each gradient is made in its operand's own layout, which saves a transposing copy later.
    record("matmul", {result}, {a, b}, {needed_by(b, a), needed_by(a, b)},
           [flip_a = is_column_major(a), flip_b = is_column_major(b)](Backward& pass) {
             const Tensor& grad = pass.grad();
             if (pass.needs(0)) {
               const Tensor b = pass.saved(1);
               pass.set(0, flip_a ? transpose(multiply(b, transpose(grad)))
                                  : multiply(grad, transpose(b)));
             }
             if (pass.needs(1)) {
               const Tensor a = pass.saved(0);
               pass.set(1, flip_b ? transpose(multiply(transpose(grad), a))
                                  : multiply(transpose(a), grad));
             }
           });
  }
  return result;
}

// The leading axes as one, so that a stack of rows is a single product.
Tensor as_rows(const Tensor& tensor) {
  if (tensor.ndim() == 2) return tensor;
  return reshape(tensor, {tensor.shape().slice(0, tensor.ndim() - 1).product(), tensor.size(-1)});
}

template <class T>
Tensor plain_product(const Dims& shape, DType dtype, Gemm<T> product) {
  Tensor result = empty(shape, dtype);
  product.c = result.data<T>();
  product.c_row_stride = product.n;
  kernels<GemmKernels<T>>().gemm(product);
  return result;
}

void linear_backward(Backward& pass) {
  const Tensor grad = as_rows(pass.grad());
  if (grad_enabled()) {
    if (pass.needs(0)) pass.set(0, with_shape(multiply(grad, pass.saved(1)), pass.input_shape(0)));
    if (pass.needs(1)) pass.set(1, multiply(transpose(grad), pass.saved(0)));
    return pass.set(2, grad);
  }
  // The same with no views in between, which would cost a small layer as much as its arithmetic.
  with_real(grad.dtype(), [&]<class T>(T) {
    const int64_t rows = grad.size(0), outputs = grad.size(1);
    const MatrixRef<const T> upstream = matrix_of<T>(grad);
    const T one = 1;
    const auto set = [&](int input, const Gemm<T>& product) {
      pass.set(input, plain_product(pass.input_shape(input), grad.dtype(), product));
    };
    if (pass.needs(0)) {
      const Tensor weight = pass.saved(1);
      set(0, {rows, weight.size(1), outputs, upstream, matrix_of<T>(weight)});
    }
    if (pass.needs(1)) {
      const Tensor input = pass.saved(0);
      set(1, {outputs,
              input.size(1),
              rows,
              {upstream.data, upstream.column_stride, upstream.row_stride},
              matrix_of<T>(input)});
    }
    if (pass.needs(2)) set(2, {1, outputs, rows, {&one, 0, 0}, upstream});
  });
}

}  // namespace

Tensor matmul(const Tensor& a, const Tensor& b) {
  EMERY_CHECK(a.ndim() > 0 && b.ndim() > 0 && a.size(-1) == b.size(b.ndim() == 1 ? 0 : -2),
              "matmul: the shapes ", a.shape(), " and ", b.shape(), " cannot be multiplied");
  EMERY_CHECK(a.dtype() == b.dtype(), "matmul: the tensors must have one dtype, but got ",
              a.dtype(), " and ", b.dtype(), "; convert one with .float() or .double()");
  EMERY_CHECK_AS(NotImplemented, a.dtype() != DType::Bool, "matmul: not implemented for bool");
  if (const DType computed = compute_type(a.dtype()); computed != a.dtype()) {
    return cast(matmul(cast(a, computed), cast(b, computed)), a.dtype());
  }
  if (b.ndim() <= 2) {
    Dims shape = a.shape().slice(0, a.ndim() - 1);
    if (b.ndim() == 2) shape.push_back(b.size(1));
    return with_shape(multiply(as_rows(a), b.ndim() == 1 ? unsqueeze(b, 1) : b), shape);
  }
  if (a.ndim() > 1) return multiply(a, b);
  Dims shape = b.shape();
  shape.erase(b.ndim() - 2);
  return with_shape(multiply(unsqueeze(a, 0), b), shape);
}

Tensor linear(const Tensor& input, const Tensor& weight, const Tensor& bias) {
  EMERY_CHECK(input.ndim() > 0 && (weight.ndim() == 1 || weight.ndim() == 2),
              "linear: needs an input (..., in_features) and a weight (out_features, in_features), "
              "but got ",
              input.shape(), " and ", weight.shape());
  EMERY_CHECK(input.size(-1) == weight.size(-1), "linear: the weight ", weight.shape(), " expects ",
              weight.size(-1), " input features, but the input ", input.shape(), " has ",
              input.size(-1));
  const bool plain_bias = !bias || (bias.ndim() == 1 && bias.size(0) == weight.size(0));
  const bool is_real = input.dtype() == DType::Float32 || input.dtype() == DType::Float64 ||
                       input.dtype() != weight.dtype();
  if (weight.ndim() == 1 || !plain_bias || !is_real) {
    const Tensor product = matmul(input, weight.ndim() == 1 ? weight : transpose(weight));
    return bias ? op::add.apply({product, bias}, product) : product;
  }

  const DType dtype = common_real_type("linear", {input, weight, bias});
  Dims shape = input.shape();
  shape.back() = weight.size(0);
  Tensor result = empty(shape, dtype);
  const Tensor rows = as_rows(input), offsets = packed(bias);
  if (result.numel() > 0) {
    with_real(dtype, [&]<class T>(T) {
      kernels<GemmKernels<T>>().gemm({rows.size(0),
                                      weight.size(0),
                                      weight.size(1),
                                      matrix_of<T>(rows),
                                      {weight.data<T>(), weight.stride(1), weight.stride(0)},
                                      result.data<T>(),
                                      weight.size(0),
                                      offsets.data_or_null<T>()});
    });
  }
  if (tracks(input, weight, bias)) {
    record("linear", {result}, {input, weight, bias},
           {needed_by(weight, rows), needed_by(input, weight)}, linear_backward);
  }
  return result;
}

}  // namespace emery

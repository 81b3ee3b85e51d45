#include "bindings/module.h"
#include "bindings/op.h"
#include "ops/convolution.h"
#include "ops/matmul.h"
#include "ops/tensor_products.h"

namespace emery {
namespace {

using Self = const Tensor&;

// matmul for operands of fixed rank, without broadcasting.
Tensor strict_product(const char* op, Self a, int a_dims, Self b, int b_dims) {
  EMERY_CHECK(a.ndim() == a_dims && b.ndim() == b_dims, op, ": needs tensors of ", a_dims, " and ",
              b_dims, " dimensions, but got the shapes ", a.shape(), " and ", b.shape());
  EMERY_CHECK(a_dims < 3 || a.size(0) == b.size(0), op, ": the batch sizes of ", a.shape(), " and ",
              b.shape(), " differ");
  return matmul(a, b);
}

template <int Axes>
void def_convolutions(const std::string& suffix) {
  def("conv" + suffix + "(input, weight, bias=None, stride=1, padding=0, dilation=1, groups=1)",
      kInternal,
      [](Self input, Self weight, Self bias, const Dims& stride, const Dims& padding,
         const Dims& dilation, int64_t groups) {
        return convolution(Axes, input, weight, bias, {stride, padding, dilation, groups});
      });
  def("conv_transpose" + suffix +
          "(input, weight, bias=None, stride=1, padding=0, output_padding=0, groups=1, "
          "dilation=1)\n"
          "The transpose of a convolution, for a weight (in, out / groups, *kernel).",
      kInternal,
      [](Self input, Self weight, Self bias, const Dims& stride, const Dims& padding,
         const Dims& output_padding, int64_t groups, const Dims& dilation) {
        return transposed_convolution(Axes, input, weight, bias,
                                      {stride, padding, dilation, groups, output_padding});
      });
}

const Bindings products_bindings([](py::module_&) {
  def("matmul(input, other)\n"
      "The matrix product over the last two dimensions, whose others broadcast. Either may be a "
      "vector.",
      kBoth, matmul);
  def("__matmul__(self, other)", kMethod | kOperator, matmul);
  def("mm(input, mat2)\n"
      "The product of matrices (n, k) and (k, m).",
      kBoth, [](Self a, Self b) { return strict_product("mm", a, 2, b, 2); });
  def("bmm(input, mat2)\n"
      "The products of batches of matrices, (b, n, k) and (b, k, m).",
      kBoth, [](Self a, Self b) { return strict_product("bmm", a, 3, b, 3); });
  def("mv(input, vec)\n"
      "The product of a matrix (n, k) and a vector (k,).",
      kBoth, [](Self a, Self b) { return strict_product("mv", a, 2, b, 1); });
  def("cross(input, other, dim=None)\n"
      "The cross products along `dim`, by default the first dimension of size 3.",
      kBoth, cross);
  def("kron(input, other)\n"
      "The Kronecker product: `other` times each element of `input`, as blocks.",
      kBoth, kron);
  def("dot(input, tensor)\n"
      "The inner product of two vectors.",
      kBoth, [](Self a, Self b) { return strict_product("dot", a, 1, b, 1); });
  def("linear(input, weight, bias=None)\n"
      "input @ weight.T + bias, for an input (..., in) and a weight (out, in).",
      kInternal, linear);
  def_convolutions<1>("1d");
  def_convolutions<2>("2d");
});

}  // namespace
}  // namespace emery

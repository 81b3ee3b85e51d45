// The engine's own cost for each node, and the kernels of a backward pass that memory bounds.

#include "autograd/engine.h"
#include "autograd/history.h"
#include "case.h"
#include "ops/creation.h"
#include "ops/elementwise.h"
#include "ops/matmul.h"
#include "ops/random.h"

namespace emery::bench {
namespace {

Tensor random_tensor(const Dims& shape, DType dtype, bool needs_grad) {
  Tensor tensor = uniform_(empty(shape, dtype), -1, 1, nullptr);
  set_requires_grad(tensor, needs_grad);
  return tensor;
}

// Walks back from `output` again and again.
Call backward_call(const Tensor& output, const TensorVector& leaves) {
  return [=, seed = random_tensor(output.shape(), output.dtype(), false)] {
    backward({output}, {seed}, {}, {.retain_graph = true});
    for (const Tensor& leaf : leaves) set_grad(leaf, {});
  };
}

std::vector<Case> cases() {
  constexpr int64_t kNodes = 1000, kRows = 4096, kColumns = 1024, kWidth = 512;
  std::vector<Case> list{{"chain-of-1000-products", kNodes * 16, kNodes * 3 * 64, false, [] {
                            const Tensor x = random_tensor({16}, DType::Float32, true),
                                         one = full({16}, 1, x.dtype());
                            Tensor y = x;
                            for (int i = 0; i < kNodes; ++i) y = y * one;
                            return backward_call(y, {x});
                          }}};
  for (const DType dtype : {DType::Float32, DType::Float64}) {
    const std::string suffix = "-" + describe(dtype);
    const bool wide = dtype == DType::Float64;
    const double count = kRows * kColumns, bytes = count * item_size(dtype);
    list.push_back({"sigmoid-4096x1024" + suffix, 3 * count, 3 * bytes, wide, [=] {
                      const Tensor x = random_tensor({kRows, kColumns}, dtype, true);
                      return backward_call(op::sigmoid(x), {x});
                    }});
    list.push_back({"bias-4096x1024" + suffix, count, bytes, wide, [=] {
                      const Tensor bias = random_tensor({kColumns}, dtype, true);
                      return backward_call(random_tensor({kRows, kColumns}, dtype, false) + bias,
                                           {bias});
                    }});
    list.push_back({"linear-512x512x512" + suffix, 4.0 * kWidth * kWidth * kWidth,
                    5.0 * kWidth * kWidth * item_size(dtype), wide, [=] {
                      const Tensor x = random_tensor({kWidth, kWidth}, dtype, true),
                                   weight = random_tensor({kWidth, kWidth}, dtype, true);
                      const Tensor bias = random_tensor({kWidth}, dtype, true);
                      return backward_call(linear(x, weight, bias), {x, weight, bias});
                    }});
  }
  return list;
}

const Family family("autograd", cases);

}  // namespace
}  // namespace emery::bench

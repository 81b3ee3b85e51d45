#include "ops/padding.h"

#include <algorithm>

#include "autograd/history.h"
#include "ops/views.h"

namespace emery {

Tensor pad_with(const Tensor& input, const Dims& before, const Dims& after, const Operand& value) {
  constexpr int64_t kMost = INT64_MAX / 4;  // So that no sum overflows.
  const int count = before.size(), last = input.ndim() - 1;
  EMERY_CHECK(after.size() == count && count <= input.ndim(), "pad: the amounts ", before, " and ",
              after, " do not suit the shape ", input.shape());
  Tensor kept = input;
  Dims shape = input.shape(), starts = before;
  for (int i = 0; i < count; ++i) {
    const auto fits = [](int64_t amount) { return amount > -kMost && amount < kMost; };
    const int64_t size = shape[last - i], skipped = std::min<int64_t>(before[i], 0);
    EMERY_CHECK(
        fits(before[i]) && fits(after[i]) && size + skipped >= -std::min<int64_t>(after[i], 0),
        "pad: a dimension of size ", size, " cannot be changed by ", Dims({before[i], after[i]}));
    const int64_t length = size + skipped + std::min<int64_t>(after[i], 0);
    if (length < size) kept = narrow(kept, last - i, -skipped, length);
    shape[last - i] += before[i] + after[i];
    starts[i] -= skipped;
  }

  const Tensor result = empty(shape, input.dtype());
  Tensor inside = result;
  for (int i = count - 1; i >= 0; --i) {
    const int dim = last - i;
    if (before[i] > 0) fill_(narrow(inside, dim, 0, before[i]), value);
    if (after[i] > 0) fill_(narrow(inside, dim, shape[dim] - after[i], after[i]), value);
    inside = narrow(inside, dim, starts[i], kept.size(dim));
  }
  copy_(inside, kept.alias());
  if (tracks(kept)) {
    record("pad", {result}, {kept}, {}, [starts, last](Backward& pass) {
      Tensor grad = pass.grad();
      for (int i = 0; i < starts.size(); ++i)
        grad = narrow(grad, last - i, starts[i], pass.input_shape(0)[last - i]);
      pass.set(0, grad);
    });
  }
  return result;
}

}  // namespace emery

#include "ops/tensor_products.h"

#include <algorithm>

#include "autograd/history.h"
#include "core/parallel.h"
#include "ops/creation.h"
#include "ops/elementwise.h"
#include "ops/strided/map.h"
#include "ops/views.h"

namespace emery {
namespace {

// The arrays are (outer, 3, inner).
template <class T>
void cross_vectors(const T* a, const T* b, T* result, int64_t outer, int64_t inner) {
  parallel_for(outer, 6.0 * inner, [=](int64_t begin, int64_t end) {
    for (int64_t block = begin; block < end; ++block) {
      for (int64_t x = 3 * block * inner, stop = x + inner; x < stop; ++x) {
        const int64_t y = x + inner, z = y + inner;
        result[x] = a[y] * b[z] - a[z] * b[y];
        result[y] = a[z] * b[x] - a[x] * b[z];
        result[z] = a[x] * b[y] - a[y] * b[x];
      }
    }
  });
}

}  // namespace

Tensor cross(const Tensor& a, const Tensor& b, std::optional<int64_t> dim) {
  const int64_t first_triple = std::find(a.shape().begin(), a.shape().end(), 3) - a.shape().begin();
  const int axis = dim ? wrap_dim("cross", *dim, a.ndim()) : static_cast<int>(first_triple);
  EMERY_CHECK(a.ndim() == b.ndim() && axis < a.ndim() && a.size(axis) == 3 && b.size(axis) == 3,
              "cross: needs vectors of 3, but got ", a.shape(), " and ", b.shape());
  const Dims shape = broadcast_shapes("cross", a.shape(), b.shape());
  const DType dtype = promote(a.dtype(), b.dtype()), computed = compute_type(dtype);
  const Tensor x = packed_as(shape, a, computed), y = packed_as(shape, b, computed),
               z = empty(shape, computed);
  const auto multiply = [&]<class T>(T) {
    cross_vectors(x.data<T>(), y.data<T>(), z.data<T>(), shape.slice(0, axis).product(),
                  shape.slice(axis + 1, shape.size()).product());
  };
  is_floating(dtype) ? with_real(computed, multiply) : multiply(uint64_t{});
  const Tensor result = cast(z, dtype);
  if (tracks(a, b)) {
    record("cross", {result}, {a, b}, {needed_by(b, a), needed_by(a, b)}, [axis](Backward& pass) {
      if (pass.needs(0)) pass.set(0, cross(pass.saved(1), pass.grad(), axis));
      if (pass.needs(1)) pass.set(1, cross(pass.grad(), pass.saved(0), axis));
    });
  }
  return result;
}

Tensor kron(const Tensor& a, const Tensor& b) {
  Dims coarse, fine, shape;
  for (int d = -std::max(a.ndim(), b.ndim()); d < 0; ++d) {
    const int64_t copies = -d <= a.ndim() ? a.size(d) : 1, size = -d <= b.ndim() ? b.size(d) : 1;
    coarse.push_back(copies), coarse.push_back(1);
    fine.push_back(1), fine.push_back(size);
    shape.push_back(copies * size);
  }
  return reshape(view(a, coarse) * view(b, fine), shape);
}

}  // namespace emery

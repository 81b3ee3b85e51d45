#include "ops/linalg.h"

#include <atomic>
#include <cmath>

#include "core/parallel.h"
#include "kernels/linalg.h"
#include "ops/creation.h"
#include "ops/strided/map.h"
#include "ops/views.h"

namespace emery::linalg {
namespace {

void check_matrices(const char* op, const Tensor& a) {
  EMERY_CHECK(a.ndim() >= 2 && (a.dtype() == DType::Float32 || a.dtype() == DType::Float64),
              "linalg.", op, ": needs float32 or float64 matrices, but got ", a.dtype(),
              " of shape ", a.shape());
}

int64_t side_of(const char* op, const Tensor& a) {
  check_matrices(op, a);
  EMERY_CHECK(a.size(-1) == a.size(-2), "linalg.", op, ": needs square matrices, but the shape is ",
              a.shape());
  return a.size(-1);
}

Dims batch_of(const Tensor& a) { return a.shape().slice(0, a.ndim() - 2); }

Tensor empty_batch(Dims batch, const Dims& shape, DType dtype) {
  for (int64_t size : shape) batch.push_back(size);
  return empty(batch, dtype);
}

// A view that does not count as one, so that a result may be given a history of its own.
Tensor transposed(const Tensor& a) {
  Dims shape = a.shape(), strides = a.strides();
  std::swap(shape[a.ndim() - 2], shape[a.ndim() - 1]);
  std::swap(strides[a.ndim() - 2], strides[a.ndim() - 1]);
  return a.alias(shape, strides);
}

Tensor working_copy(const Tensor& a) {
  Tensor copy = empty(a.shape(), a.dtype());
  copy_elements(copy, a);
  return copy;
}

// One matrix or vector of a contiguous batch; null if the batch is undefined.
template <class T>
T* member(const Tensor& batch, int64_t index, int64_t elements) {
  return batch ? batch.data<T>() + index * elements : nullptr;
}

// Whether body(T{}, index) holds for every matrix of `a`. It takes about `passes` operations for
// each element. A lone matrix may use the threads itself.
template <class Body>
bool for_each_matrix(const Tensor& a, int64_t passes, const Body& body) {
  std::atomic<bool> all{true};
  with_real(a.dtype(), [&]<class T>(T zero) {
    const double cycles = 200 + (20 + passes / 8.0) * a.size(-2) * a.size(-1);
    parallel_for(batch_of(a).product(), cycles, [&](int64_t begin, int64_t end) {
      for (int64_t index = begin; index < end; ++index) {
        if (!body(zero, index)) all = false;
      }
    });
  });
  return all;
}

struct Elimination {
  Elimination(const char* op, const Tensor& a)
      : n(side_of(op, a)),
        lu(working_copy(a)),
        pivots(empty_batch(batch_of(a), {n}, DType::Int64)),
        lifts(empty(batch_of(a), a.dtype())) {
    is_regular = for_each_matrix(lu, n, [&]<class T>(T, int64_t i) {
      T* const matrix = member<T>(lu, i, n * n);
      lifts.data<T>()[i] = kernels<SystemKernels<T>>().lu(matrix, n, member<int64_t>(pivots, i, n));
      for (int64_t j = 0; j < n; ++j) {
        if (matrix[j * (n + 1)] == 0) return false;
      }
      return true;
    });
  }

  // Overwrites the contiguous `b`, over whose batch the matrices are broadcast.
  TensorVector solve_in_place(const Tensor& b) const {
    if (!is_regular) return {};
    const Dims own = batch_of(lu);
    const Tensor places =
        own == batch_of(b)
            ? Tensor()
            : packed(expand(view(arange(0, own.product(), 1, {}), own), batch_of(b)));
    for_each_matrix(b, 2 * n, [&]<class T>(T, int64_t i) {
      const int64_t place = places ? places.data<int64_t>()[i] : i, columns = b.size(-1);
      kernels<SystemKernels<T>>().solve(member<T>(lu, place, n * n), n,
                                        member<int64_t>(pivots, place, n), lifts.data<T>()[place],
                                        member<T>(b, i, n * columns), columns);
      return true;
    });
    return {b};
  }

  // Calls store(index, fraction, exponent) with each determinant, which no single number need hold.
  void for_each_determinant(FunctionRef<void(int64_t, double, int)> store) const {
    for_each_matrix(lu, 0, [&]<class T>(T, int64_t i) {
      double fraction = 1;
      int exponent = -static_cast<int>(n) * std::ilogb(lifts.data<T>()[i]);
      for (int64_t j = 0; j < n; ++j) {
        const double factor = member<T>(lu, i, n * n)[j * (n + 1)];
        fraction *= member<int64_t>(pivots, i, n)[j] == j ? factor : -factor;
        int shift;
        fraction = std::frexp(fraction, &shift);
        exponent += shift;
      }
      store(i, fraction, exponent);
      return true;
    });
  }

  const int64_t n;
  const Tensor lu, pivots, lifts;
  bool is_regular;
};

}  // namespace

TensorVector solve(const Tensor& a, const Tensor& b) {
  const Elimination elimination("solve", a);
  EMERY_CHECK(b.ndim() >= 2 && b.size(-2) == a.size(-1) && a.dtype() == b.dtype(),
              "linalg.solve: ", a.dtype(), " ", a.shape(), " and ", b.dtype(), " ", b.shape(),
              " do not make a system");
  const Tensor x = empty_batch(broadcast_shapes("linalg.solve", batch_of(a), batch_of(b)),
                               {b.size(-2), b.size(-1)}, b.dtype());
  copy_elements(x, b);
  return elimination.solve_in_place(x);
}

TensorVector invert(const Tensor& a) {
  const Elimination elimination("inv", a);
  const Tensor x = zeros(a.shape(), a.dtype());
  fill_(diagonal(x, 0, -2, -1), 1);
  return elimination.solve_in_place(x);
}

TensorVector slogdet(const Tensor& a) {
  const Elimination elimination("slogdet", a);
  const Tensor signs = empty(batch_of(a), DType::Float64), sizes = empty_like(signs);
  elimination.for_each_determinant([&](int64_t i, double fraction, int exponent) {
    signs.data<double>()[i] = (fraction > 0) - (fraction < 0);
    sizes.data<double>()[i] = std::log(2 * std::abs(fraction)) + (exponent - 1) * std::log(2.0);
  });
  return {cast(signs, a.dtype()), cast(sizes, a.dtype())};
}

TensorVector determinant(const Tensor& a) {
  const Elimination elimination("det", a);
  const Tensor result = empty(batch_of(a), DType::Float64);
  elimination.for_each_determinant([&](int64_t i, double fraction, int exponent) {
    result.data<double>()[i] = std::ldexp(fraction, exponent);
  });
  return {cast(result, a.dtype())};
}

TensorVector cholesky(const Tensor& a) {
  const int64_t n = side_of("cholesky", a);
  const Tensor upper = working_copy(transposed(a));
  const bool is_definite = for_each_matrix(a, n, [&]<class T>(T, int64_t i) {
    return kernels<SystemKernels<T>>().cholesky(member<T>(upper, i, n * n), n);
  });
  return is_definite ? TensorVector{transposed(upper)} : TensorVector{};
}

TensorVector qr(const Tensor& a, bool with_q, bool complete) {
  check_matrices("qr", a);
  const int64_t m = a.size(-2), n = a.size(-1), kept = complete ? m : std::min(m, n);
  const Tensor columns = working_copy(transposed(a));
  const Tensor q = with_q ? empty_batch(batch_of(a), {kept, m}, a.dtype()) : Tensor();
  for_each_matrix(a, 4 * kept, [&]<class T>(T, int64_t i) {
    kernels<OrthogonalKernels<T>>().qr(member<T>(columns, i, n * m), n, m,
                                       member<T>(q, i, kept * m), kept);
    return true;
  });
  const Tensor r = transposed(kept == m ? columns : working_copy(narrow(columns, -1, 0, kept)));
  return q ? TensorVector{transposed(q), r} : TensorVector{r};
}

}  // namespace emery::linalg

#include "kernels/finite.h"

#include "core/parallel.h"

namespace emery::EMERY_ISA {
namespace {

template <class T>
bool all_finite(const T* values, int64_t count) {
  bool finite = true;
  parallel_for(count, 0.2, [&](int64_t begin, int64_t end) {
    int outside = 0;
    for (int64_t i = begin; i < end; ++i) outside |= !__builtin_isfinite(values[i]);
    if (outside) __atomic_store_n(&finite, false, __ATOMIC_RELAXED);
  });
  return finite;
}

template <class T>
constexpr FiniteKernels<T> kTable{all_finite<T>};

}  // namespace

EMERY_EXPORT_REAL(FiniteKernels, kTable)

}  // namespace emery::EMERY_ISA

#include "kernels/linalg.h"
#include "kernels/linalg/reflectors.h"

namespace emery::EMERY_ISA {
namespace linalg {
namespace {

// Reflects `rows` rows into a lower triangle, and fills in the reflectors that do it.
template <class T>
void triangularise(Rows<T> a, int64_t rows, Reflectors<T> reflectors) {
  for (int64_t first = 0; first < reflectors.count;) {
    const int64_t left = reflectors.count - first;
    const int64_t size =
        rows <= kLeaf ? 1
                      : min(left, rows > 2 * Reflectors<T>::kBlock ? Reflectors<T>::kBlock : kLeaf);
    const Reflectors<T> block = reflectors.part(first, size);
    if (size == 1) {
      a[first][first] = make_reflector(a[first] + first, block.vectors.data, block.length);
      __builtin_memset(a[first] + first + 1, 0, (block.length - 1) * sizeof(T));
    } else {
      triangularise(a.from(first, first), size, block);
    }
    block.apply(block.kFirstToLast, a.from(first + size, first), rows - first - size);
    first += size;
  }
}

// Divides by a power of two that brings the largest element near 1, and returns it. Squares then
// cannot overflow, and matrix products, which flush denormals, lose nothing that matters.
template <class T>
T normalise(T* a, int64_t count) {
  const T largest = max(largest_size(a, count), std::numeric_limits<T>::min());
  const T scale = math::from_bits<T>(math::to_bits(largest) & math::to_bits(math::kInfinity<T>));
  multiply(a, count, 1 / scale);
  return scale;
}

template <class T>
void qr(T* a, int64_t count, int64_t length, T* q, int64_t wanted) {
  const int64_t steps = min(count, length);
  const Scratch<T> vectors(steps * length), scales(count);
  __builtin_memset(vectors.data(), 0, steps * length * sizeof(T));
  const Reflectors<T> reflectors{{vectors.data(), length}, steps, length};
  // Each column has a scale of its own, so that a small one keeps its digits beside a large one.
  for (int64_t i = 0; i < count; ++i) scales[i] = normalise(a + i * length, length);
  triangularise<T>({a, length}, count, reflectors);
  for (int64_t i = 0; i < count; ++i) multiply(a + i * length, min(i + 1, length), scales[i]);
  if (!q) return;
  __builtin_memset(q, 0, wanted * length * sizeof(T));
  for (int64_t i = 0; i < wanted; ++i) q[i * length + i] = 1;
  // A block leaves alone the unit vectors before its first element.
  for (int64_t end = reflectors.count; end > 0; end -= reflectors.kBlock) {
    const int64_t first = max<int64_t>(end - reflectors.kBlock, 0);
    reflectors.part(first, end - first)
        .apply(reflectors.kLastToFirst, Rows<T>{q, length}.from(first, first), wanted - first);
  }
}

template <class T>
constexpr OrthogonalKernels<T> kOrthogonal{qr<T>};

}  // namespace
}  // namespace linalg

EMERY_EXPORT_REAL(OrthogonalKernels, linalg::kOrthogonal)

}  // namespace emery::EMERY_ISA

#include "kernels/squared_error.h"

#include "core/integer.h"
#include "core/parallel.h"
#include "core/scratch.h"
#include "kernels/simd.h"

namespace emery::EMERY_ISA {
namespace {

// Short enough for a sum in T to stay accurate.
constexpr int64_t kBlock = 1024;
constexpr double kCyclesPerBlock = 300;

template <class T>
T block_total(const T* a, const T* b, int64_t count) {
  constexpr int kChains = 4;
  Vec<T> sums[kChains] = {};
  int64_t i = 0;
  while (i + kChains * kLanes<T> <= count) {
    for (Vec<T>& sum : sums) {
      const Vec<T> difference = load(a + i) - load(b + i);
      sum += difference * difference;
      i += kLanes<T>;
    }
  }
  for (; i < count; i += kLanes<T>) {
    const int lanes = min<int64_t>(count - i, kLanes<T>);
    const Vec<T> difference = load_first(a + i, lanes) - load_first(b + i, lanes);
    sums[0] += difference * difference;
  }
  return sum_lanes((sums[0] + sums[1]) + (sums[2] + sums[3]));
}

template <class T>
double total(const T* a, const T* b, int64_t count) {
  if (count <= kBlock) return block_total(a, b, count);
  const int64_t blocks = divide_up(count, kBlock);
  const Scratch<T> parts(blocks);
  parallel_for(blocks, kCyclesPerBlock, [&](int64_t i, int64_t end) {
    for (; i < end; ++i)
      parts[i] = block_total(a + i * kBlock, b + i * kBlock, min(kBlock, count - i * kBlock));
  });
  double sum = 0;
  for (int64_t i = 0; i < blocks; ++i) sum += parts[i];
  return sum;
}

template <class T>
void scaled_difference(const T* a, const T* b, T scale, T* result, int64_t count) {
  parallel_for(divide_up(count, kBlock), kCyclesPerBlock, [=](int64_t begin, int64_t end) {
    const int64_t last = min(count, end * kBlock);
#pragma omp simd
    for (int64_t i = begin * kBlock; i < last; ++i) result[i] = (a[i] - b[i]) * scale;
  });
}

template <class T>
constexpr SquaredErrorKernels<T> kTable{total<T>, scaled_difference<T>};

}  // namespace

EMERY_EXPORT_REAL(SquaredErrorKernels, kTable)

}  // namespace emery::EMERY_ISA

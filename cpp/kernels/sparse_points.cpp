#include "kernels/sparse_points.h"

#include "kernels/distance_helpers.h"
#include "kernels/row_shards.h"

namespace emery::EMERY_ISA {
namespace {

constexpr int kWideLanes = kLanes<double>;

template <class T>
void dot_strip(SparsePoints<T> points, const T* strip, double* dots) {
  constexpr int kVectors = kStripTargets / kWideLanes, kFetchAhead = 24;
  const int64_t last = points.starts[points.count] - 1;
  for (int64_t i = 0; i < points.count; ++i) {
    Vec<double> sums[kVectors] = {};
    for (int64_t at = points.starts[i]; at < points.starts[i + 1]; ++at) {
      prefetch_point(strip + points.columns[min(at + kFetchAhead, last)] * kStripTargets,
                     kStripTargets);
      const T* targets = strip + points.columns[at] * kStripTargets;
      const double value = points.values[at];
#pragma GCC unroll 8
      for (int v = 0; v < kVectors; ++v) sums[v] += value * load_wide(targets + v * kWideLanes);
    }
#pragma GCC unroll 8
    for (int v = 0; v < kVectors; ++v) store(dots + i * kStripTargets + v * kWideLanes, sums[v]);
  }
}

template <class T>
void dot_rows(SparsePoints<T> points, Points<T> targets, double* dots) {
  for (int64_t first = 0; first < targets.count; first += kWideLanes) {
    const T* rows[kWideLanes];
    for (int r = 0; r < kWideLanes; ++r) rows[r] = targets[min(first + r, targets.count - 1)];
    for (int64_t i = 0; i < points.count; ++i) {
      Vec<double> sums{};
      for (int64_t at = points.starts[i]; at < points.starts[i + 1]; ++at) {
        T column[kWideLanes];
#pragma GCC unroll 8
        for (int r = 0; r < kWideLanes; ++r) column[r] = rows[r][points.columns[at]];
        sums += static_cast<double>(points.values[at]) * load_wide(column);
      }
      store(dots + i * kStripTargets + first, sums);
    }
  }
}

template <class T>
double wide_square(const T* values, int64_t count) {
  constexpr int kChains = 4;
  Vec<double> sums[kChains] = {};
  int64_t i = 0;
  while (i + kChains * kWideLanes <= count) {
#pragma GCC unroll 4
    for (int c = 0; c < kChains; ++c, i += kWideLanes) {
      sums[c] += load_wide(values + i) * load_wide(values + i);
    }
  }
  double sum = sum_lanes((sums[0] + sums[1]) + (sums[2] + sums[3]));
  for (; i < count; ++i) sum += static_cast<double>(values[i]) * values[i];
  return sum;
}

template <class T>
constexpr SparsePointKernels<T> kSparsePointTable{dot_strip<T>, dot_rows<T>, wide_square<T>};

}  // namespace

EMERY_EXPORT_REAL(SparsePointKernels, kSparsePointTable)

}  // namespace emery::EMERY_ISA

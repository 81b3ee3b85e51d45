#include "learn/distances.h"

namespace emery {

template <class T>
PreparedTargets<T>::PreparedTargets(Points<T> points)
    : points_(points),
      origin_(points.features),
      scaled_(points.count * points.features),
      norms_(points.count) {
  // Any origin gives the same labels, so the mean need not be accurate.
  const T share = T{1} / points.count;
  for (int64_t j = 0; j < points.count; ++j) {
#pragma omp simd
    for (int64_t f = 0; f < points.features; ++f) origin_[f] += share * points[j][f];
  }
  for (int64_t j = 0; j < points.count; ++j) {
    double norm = 0;
#pragma omp simd reduction(+ : norm)
    for (int64_t f = 0; f < points.features; ++f) {
      const T offset = points[j][f] - origin_[f];
      scaled_[j * points.features + f] = -2 * offset;
      norm += static_cast<double>(offset) * offset;
    }
    norms_[j] = static_cast<T>(norm);
  }
}

template <class T>
void find_nearest(Points<T> points, Points<T> targets, Nearest<T> result) {
  const PreparedTargets<T> prepared(targets);
  const Blocks blocks(points.count, point_cycles(points.features, targets.count));
  blocks.for_each([&](int64_t, int64_t begin, int64_t end) {
    kernels<DistanceKernels<T>>().nearest(points.slice(begin, end), {nullptr, end - begin},
                                          prepared.view(), result.from(begin));
  });
}

template <class T>
void pairwise_distances(Points<T> points, Points<T> targets, T* distances) {
  const Blocks blocks(points.count, point_cycles(points.features, targets.count) + targets.count);
  blocks.for_each([&](int64_t, int64_t begin, int64_t end) {
    T* block = distances + begin * targets.count;
    kernels<DistanceKernels<T>>().pairwise(points.slice(begin, end), targets, block, targets.count,
                                           1);
    kernels<DistanceKernels<T>>().take_roots(block, (end - begin) * targets.count);
  });
}

template <class T>
void paired_squares(Points<T> points, Points<T> targets, const int32_t* labels, T* squares) {
  parallel_for(points.count, point_cycles(points.features), [&](int64_t begin, int64_t end) {
    kernels<DistanceKernels<T>>().paired(points.slice(begin, end), targets, labels + begin,
                                         squares + begin);
  });
}

#define EMERY_INSTANTIATE(T)                                    \
  template class PreparedTargets<T>;                            \
  template void find_nearest(Points<T>, Points<T>, Nearest<T>); \
  template void pairwise_distances(Points<T>, Points<T>, T*);   \
  template void paired_squares(Points<T>, Points<T>, const int32_t*, T*);
EMERY_INSTANTIATE(float)
EMERY_INSTANTIATE(double)

}  // namespace emery

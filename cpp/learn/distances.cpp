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
std::vector<T> rough_centre(Points<T> points, RowSelection selection) {
  const int64_t count = std::min<int64_t>(selection.count, 32);
  const T share = T{1} / count;
  std::vector<T> centre(points.features);
  for (int64_t i = 0; i < count; ++i) {
    const T* point = points[selection[i * selection.count / count]];
#pragma omp simd
    for (int64_t f = 0; f < points.features; ++f) centre[f] += share * point[f];
  }
  return centre;
}

template <class T>
void pairwise_powers(Points<T> points, Points<T> targets, Minkowski metric, T* powers) {
  const auto& table = kernels<DistanceKernels<T>>();
  const auto measure = metric.p == 2   ? table.pairwise
                       : metric.p == 1 ? table.manhattan
                                       : table.chebyshev;
  // The kernel gives its first set the lanes, which the larger one fills better.
  points.count > targets.count ? measure(points, targets, powers, targets.count, 1)
                               : measure(targets, points, powers, 1, targets.count);
}

template <class T>
void pairwise_distances(Points<T> points, Points<T> targets, T* distances, Minkowski metric) {
  if (!metric.has_kernel()) {
    parallel_for(points.count * targets.count, kPowCycles * points.features,
                 [&](int64_t begin, int64_t end) {
                   for (int64_t pair = begin; pair < end; ++pair) {
                     const T *x = points[pair / targets.count], *y = targets[pair % targets.count];
                     T sum = 0;
                     for (int64_t f = 0; f < points.features; ++f)
                       sum += std::pow(std::abs(x[f] - y[f]), static_cast<T>(metric.p));
                     distances[pair] = metric.distance(sum);
                   }
                 });
    return;
  }
  const Blocks blocks(points.count, point_cycles(points.features, targets.count) + targets.count);
  blocks.for_each([&](int64_t, int64_t begin, int64_t end) {
    T* block = distances + begin * targets.count;
    pairwise_powers(points.slice(begin, end), targets, metric, block);
    if (metric.p == 2)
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

#define EMERY_INSTANTIATE(T)                                             \
  template class PreparedTargets<T>;                                     \
  template void find_nearest(Points<T>, Points<T>, Nearest<T>);          \
  template std::vector<T> rough_centre(Points<T>, RowSelection);         \
  template void pairwise_powers(Points<T>, Points<T>, Minkowski, T*);    \
  template void pairwise_distances(Points<T>, Points<T>, T*, Minkowski); \
  template void paired_squares(Points<T>, Points<T>, const int32_t*, T*);
EMERY_INSTANTIATE(float)
EMERY_INSTANTIATE(double)

}  // namespace emery

#include <numeric>
#include <utility>

#include "learn/kmeans.h"
#include "learn/sparse_distances.h"

namespace emery {
namespace {

// A copy of some rows, in the order listed.
template <template <class> class Rows, class T>
struct GatheredRows;

template <class T>
struct GatheredRows<Points, T> {
  GatheredRows(Points<T> source, const int64_t* rows, int64_t count)
      : values(count * source.features), points{values.data(), count, source.features} {
    constexpr double kCacheMissCycles = 40;
    parallel_for(count, kCacheMissCycles + point_cycles(source.features),
                 [&](int64_t begin, int64_t end) {
                   for (int64_t i = begin; i < end; ++i)
                     copy_point(source, rows[i], &values[i * source.features]);
                 });
  }

  Scratch<T> values;
  Points<T> points;
};

template <class T>
struct GatheredRows<SparsePoints, T> {
  GatheredRows(SparsePoints<T> source, const int64_t* rows, int64_t count) : starts(count + 1) {
    for (int64_t i = 0; i < count; ++i) {
      starts[i + 1] = starts[i] + source.slice(rows[i], rows[i] + 1).stored();
    }
    values.resize(starts[count]);
    columns.resize(starts[count]);
    for (int64_t i = 0; i < count; ++i) {
      const int64_t from = source.starts[rows[i]], length = starts[i + 1] - starts[i];
      std::copy_n(source.values + from, length, values.data() + starts[i]);
      std::copy_n(source.columns + from, length, columns.data() + starts[i]);
    }
    points = {values.data(), columns.data(), starts.data(), count, source.features};
  }

  std::vector<T> values;
  std::vector<int32_t> columns;
  std::vector<int64_t> starts;
  SparsePoints<T> points;
};

// Makes a centre the mean of itself, at weight `mass`, and of points whose weighted sums and total
// weight are given. Clears the sums, and returns the squared move.
template <class T>
double absorb(T* centre, int64_t features, double mass, double* sums, double weight) {
  const double share = 1 / (mass + weight);
  double move = 0;
#pragma omp simd reduction(+ : move)
  for (int64_t f = 0; f < features; ++f) {
    const double before = centre[f], after = (mass * before + sums[f]) * share;
    centre[f] = static_cast<T>(after);
    sums[f] = 0;
    move += (after - before) * (after - before);
  }
  return move;
}

}  // namespace

template <template <class> class Rows, class T>
BatchResult learn_batch(Rows<T> points, const int64_t* rows, int64_t count, const double* weights,
                        int64_t clusters, T* centres, double* masses) {
  if (rows) {
    const GatheredRows<Rows, T> batch(points, rows, count);
    return learn_batch(batch.points, nullptr, count, weights, clusters, centres, masses);
  }
  const int64_t features = points.features;
  const Scratch<int32_t> labels(count);
  const double inertia =
      label_points(points, weights, Points<T>{centres, clusters, features}, labels.data());

  // Each cluster's points form a list, which ends at -1.
  std::vector<int64_t> first(clusters, -1), next(count);
  for (int64_t i = count - 1; i >= 0; --i) next[i] = std::exchange(first[labels[i]], i);

  std::vector<double> moves(clusters);
  const double cycles = 2.0 * (features + count * point_length(points) / clusters);
  parallel_for(clusters, cycles, [&](int64_t begin, int64_t end) {
    std::vector<double> sums(features);
    for (int64_t j = begin; j < end; ++j) {
      double won = 0;
      for (int64_t i = first[j]; i >= 0; i = next[i]) {
        const double weight = weights ? weights[i] : 1;
        add_multiple(points, i, weight, sums.data());
        won += weight;
      }
      if (won > 0) moves[j] = absorb(centres + j * features, features, masses[j], sums.data(), won);
      masses[j] += won;
    }
  });
  return {inertia, std::accumulate(moves.begin(), moves.end(), 0.0)};
}

#define EMERY_INSTANTIATE_BATCH(Rows, T)                                                         \
  template BatchResult learn_batch(Rows<T>, const int64_t*, int64_t, const double*, int64_t, T*, \
                                   double*);
EMERY_FOR_EACH_POINTS(EMERY_INSTANTIATE_BATCH)

}  // namespace emery

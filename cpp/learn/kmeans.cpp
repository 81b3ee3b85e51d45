#include "learn/kmeans.h"

#include <numeric>

#include "core/host.h"
#include "learn/distances.h"
#include "learn/kmeans_labeller.h"
#include "learn/kmeans_sums.h"

namespace emery {
namespace {

// Gives each empty cluster one of the points farthest from their centres, and returns how many
// moved. Clusters stay empty only when every point that could be spared lies on a centre.
template <class T>
int64_t refill_empty_clusters(Points<T> points, const double* weights, Points<T> centres,
                              const int32_t* labels, Labeller<T>& labeller, ClusterSums<T>& sums) {
  std::vector<int64_t> members(centres.count);
  for (int64_t j = 0; j < centres.count; ++j) members[j] = sums.members(j);
  if (std::ranges::count(members, 0) == 0) return 0;

  std::vector<T> squares(points.count);
  paired_squares(points, centres, labels, squares.data());
  std::vector<int64_t> rows;
  for (int64_t i = 0; i < points.count; ++i) {
    if (squares[i] > 0 && (!weights || weights[i] > 0)) rows.push_back(i);
  }
  const auto nearer = [&](int64_t a, int64_t b) {
    return squares[a] != squares[b] ? squares[a] < squares[b] : a > b;
  };
  std::ranges::make_heap(rows, nearer);
  for (int32_t j = 0; j < centres.count; ++j) {
    while (members[j] == 0 && !rows.empty()) {
      std::ranges::pop_heap(rows, nearer);
      const int64_t row = rows.back();
      rows.pop_back();
      if (members[labels[row]] == 1) continue;
      --members[labels[row]];
      ++members[j];
      labeller.reassign(row, j);
    }
  }
  return sums.update();
}

// Moves each centre to its cluster's mean, and notes the squared move and the cluster's variance.
template <class T>
void move_centres(const ClusterSums<T>& sums, int64_t features, T* centres, std::vector<T>& moves,
                  std::vector<double>& variances) {
  parallel_for(std::ssize(moves), 6 * point_cycles(features), [&](int64_t begin, int64_t end) {
    const Scratch<T> before(features);
    for (int32_t j = begin; j < end; ++j) {
      std::copy_n(centres + j * features, features, before.data());
      sums.write_mean(j, centres + j * features);
      paired_squares<T>({before.data(), 1, features}, {centres, j + 1, features}, &j, &moves[j]);
      variances[j] = sums.variance(j);
    }
  });
}

int64_t count_distinct(const int32_t* labels, int64_t count, int64_t clusters) {
  std::vector<bool> seen(clusters);
  int64_t distinct = 0;
  for (int64_t i = 0; i < count && distinct < clusters; ++i) {
    distinct += !seen[labels[i]];
    seen[labels[i]] = true;
  }
  return distinct;
}

}  // namespace

template <class T>
LloydResult run_lloyd(Points<T> points, const double* weights, int64_t clusters, T* centres,
                      int32_t* labels, LloydOptions options) {
  const LongCall unlocked;
  // Aligned, so that no load of a centre straddles cache lines.
  const Scratch<T> aligned(clusters * points.features);
  std::copy_n(centres, clusters * points.features, aligned.data());
  const Points<T> current{aligned.data(), clusters, points.features};
  Labeller<T> labeller(points, current, labels);
  ClusterSums<T> sums(points, weights, clusters, labels);

  double small_move = options.tolerance / points.features;
  if (small_move > 0) {
    // As in scikit-learn, this variance ignores the weights.
    small_move *= weights ? ClusterSums<T>(points, nullptr, clusters, labels).total_variance()
                          : sums.total_variance();
  }

  std::vector<T> moves(clusters);
  std::vector<double> variances(clusters);
  int64_t iteration = 1;
  for (;; ++iteration) {
    check_interrupt();
    int64_t movers = iteration == 1 ? points.count : sums.update();
    movers += refill_empty_clusters(points, weights, current, labels, labeller, sums);
    if (movers == 0) break;
    move_centres(sums, points.features, aligned.data(), moves, variances);
    labeller.update(moves, variances);
    const double total_move = std::accumulate(moves.begin(), moves.end(), 0.0);
    if (total_move <= small_move || iteration >= options.max_iterations) break;
  }
  std::copy_n(aligned.data(), clusters * points.features, centres);
  return {inertia(points, weights, current, labels), iteration,
          count_distinct(labels, points.count, clusters)};
}

template <class T>
double inertia(Points<T> points, const double* weights, Points<T> centres, const int32_t* labels) {
  const Blocks blocks(points.count, point_cycles(points.features));
  std::vector<double> parts(blocks.count());
  blocks.for_each([&](int64_t block, int64_t begin, int64_t end) {
    const Scratch<T> squares(end - begin);
    paired_squares(points.slice(begin, end), centres, labels + begin, squares.data());
    parts[block] = kernels<KMeansKernels<T>>().weighted_sum(
        squares.data(), weights ? weights + begin : nullptr, end - begin);
  });
  return std::accumulate(parts.begin(), parts.end(), 0.0);
}

#define EMERY_INSTANTIATE(T)                                                                     \
  template LloydResult run_lloyd(Points<T>, const double*, int64_t, T*, int32_t*, LloydOptions); \
  template double inertia(Points<T>, const double*, Points<T>, const int32_t*);
EMERY_INSTANTIATE(float)
EMERY_INSTANTIATE(double)

}  // namespace emery

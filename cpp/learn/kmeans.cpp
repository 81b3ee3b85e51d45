#include "learn/kmeans.h"

#include <numeric>

#include "core/host.h"
#include "learn/distances.h"
#include "learn/kmeans_labeller.h"
#include "learn/kmeans_sums.h"

namespace emery {
namespace {

struct FarPoint {
  double square;  // From its centre.
  int32_t label;
  int64_t row;
};

// Of the points that have weight and lie off their centres, the `most` farthest in each shard. The
// farthest come first, and of those that tie, the earliest.
template <class T>
std::vector<FarPoint> find_far_points(const std::vector<T>& squares, const double* weights,
                                      const int32_t* labels, int64_t most, const Shards& shards) {
  std::vector<int64_t> rows;
  for (int64_t i = 0; i < std::ssize(squares); ++i) {
    if (squares[i] > 0 && (!weights || weights[i] > 0)) rows.push_back(i);
  }
  const int64_t found = std::min<int64_t>(most, rows.size());
  std::ranges::partial_sort(rows, rows.begin() + found, [&](int64_t a, int64_t b) {
    return squares[a] != squares[b] ? squares[a] > squares[b] : a < b;
  });
  std::vector<double> pairs(2 * most);
  for (int64_t i = 0; i < found; ++i) {
    pairs[2 * i] = squares[rows[i]];
    pairs[2 * i + 1] = labels[rows[i]];
  }
  pairs = shards.gather(pairs);
  std::vector<FarPoint> far;
  for (int64_t i = 0; i < shards.count * most; ++i) {
    if (pairs[2 * i] == 0) continue;
    far.push_back({pairs[2 * i], static_cast<int32_t>(pairs[2 * i + 1]),
                   i / most == shards.index ? rows[i % most] : kRowElsewhere});
  }
  std::ranges::stable_sort(far, std::greater(), &FarPoint::square);
  return far;
}

// Gives each empty cluster one of the points farthest from their centres, and returns how many
// moved. Clusters stay empty only when every point that could be spared lies on a centre.
template <template <class> class Rows, class T>
int64_t refill_empty_clusters(Rows<T> points, const double* weights, int64_t clusters,
                              const int32_t* labels, Labeller<Rows, T>& labeller,
                              const ClusterMoments<T>& sums, const Shards& shards) {
  std::vector<int64_t> members(clusters);
  for (int64_t j = 0; j < clusters; ++j) members[j] = sums.members(j);
  if (std::ranges::count(members, 0) == 0) return 0;

  std::vector<T> squares(points.count);
  labeller.measure(0, points.count, squares.data());
  // A cluster either takes a point or refuses to give up its last, so one for each is enough.
  const std::vector<FarPoint> far = find_far_points(squares, weights, labels, clusters, shards);
  int64_t moved = 0;
  auto next = far.begin();
  for (int32_t j = 0; j < clusters; ++j) {
    for (; members[j] == 0 && next != far.end(); ++next) {
      if (members[next->label] == 1) continue;
      --members[next->label];
      ++members[j];
      ++moved;
      if (next->row != kRowElsewhere) labeller.reassign(next->row, j);
    }
  }
  return moved;
}

// Moves each centre to its cluster's mean, and notes the squared move and the cluster's variance.
template <class T>
void move_centres(const ClusterMoments<T>& sums, int64_t features, T* centres,
                  std::vector<T>& moves, std::vector<double>& variances) {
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

// The weighted sum of the squares that `measure(begin, end, squares)` gives for each range of rows.
template <class T>
double sum_inertia(int64_t rows, double cycles_per_row, const double* weights,
                   FunctionRef<void(int64_t, int64_t, T*)> measure) {
  // Short enough that the threads can share a mini-batch.
  constexpr int64_t kRows = 128;
  std::vector<double> parts(divide_up(rows, kRows));
  parallel_for(std::ssize(parts), std::min(rows, kRows) * cycles_per_row,
               [&](int64_t first, int64_t last) {
                 T squares[kRows];
                 for (int64_t part = first; part < last; ++part) {
                   const int64_t begin = part * kRows, end = std::min(rows, begin + kRows);
                   measure(begin, end, squares);
                   parts[part] = kernels<KMeansKernels<T>>().weighted_sum(
                       squares, weights ? weights + begin : nullptr, end - begin);
                 }
               });
  return std::accumulate(parts.begin(), parts.end(), 0.0);
}

int64_t count_distinct(const int32_t* labels, int64_t count, int64_t clusters,
                       const Shards& shards) {
  std::vector<double> seen(clusters);
  for (int64_t i = 0, distinct = 0; i < count && distinct < clusters && !shards.is_empty; ++i) {
    distinct += seen[labels[i]] == 0;
    seen[labels[i]] = 1;
  }
  shards.add_up(seen);
  return clusters - std::ranges::count(seen, 0);
}

}  // namespace

template <template <class> class Rows, class T>
LloydResult run_lloyd(Rows<T> points, const double* weights, int64_t clusters, T* centres,
                      int32_t* labels, LloydOptions options, const Shards& shards) {
  const LongCall unlocked;
  // Aligned, so that no load of a centre straddles cache lines.
  const Scratch<T> aligned(clusters * points.features);
  std::copy_n(centres, clusters * points.features, aligned.data());
  const Points<T> current{aligned.data(), clusters, points.features};
  Labeller<Rows, T> labeller(points, current, labels);
  ClusterSums<Rows, T> sums(points, weights, clusters, labels);

  double small_move = options.tolerance / points.features;
  if (small_move > 0) {
    // As in scikit-learn, this variance ignores the weights.
    small_move *= weights && !shards.is_empty
                      ? ClusterSums<Rows, T>(points, nullptr, clusters, labels)
                            .pooled(shards)
                            .total_variance()
                      : sums.pooled(shards).total_variance();
  }

  std::vector<T> moves(clusters);
  std::vector<double> variances(clusters);
  int64_t iteration = 1;
  for (;; ++iteration) {
    check_interrupt();
    const bool has_movers = iteration == 1 || shards.sum(sums.update()) > 0;
    const ClusterMoments<T>* all = &sums.pooled(shards);
    if (refill_empty_clusters(points, weights, clusters, labels, labeller, *all, shards) > 0) {
      sums.update();
      all = &sums.pooled(shards);
    } else if (!has_movers) {
      break;
    }
    move_centres(*all, points.features, aligned.data(), moves, variances);
    labeller.update(moves, variances);
    const double total_move = std::accumulate(moves.begin(), moves.end(), 0.0);
    if (total_move <= small_move || iteration >= options.max_iterations) break;
  }
  std::copy_n(aligned.data(), clusters * points.features, centres);
  const double inertia = sum_inertia<T>(
      points.count, point_cycles(point_length(points)), weights,
      [&](int64_t begin, int64_t end, T* squares) { labeller.measure(begin, end, squares); });
  return {shards.sum(inertia), iteration, count_distinct(labels, points.count, clusters, shards)};
}

template <class T>
double label_points(Points<T> points, const double* weights, Points<T> centres, int32_t* labels) {
  const PreparedTargets<T> targets(centres);
  const auto& table = kernels<DistanceKernels<T>>();
  // Each block is measured while its search has left it in the cache.
  const auto measure = [&](int64_t begin, int64_t end, T* squares) {
    const Points<T> block = points.slice(begin, end);
    table.nearest(block, {nullptr, block.count}, targets.view(), {labels + begin});
    table.paired(block, centres, labels + begin, squares);
  };
  return sum_inertia<T>(points.count, point_cycles(points.features, centres.count), weights,
                        measure);
}

template <class T>
double label_points(SparsePoints<T> points, const double* weights, Points<T> centres,
                    int32_t* labels) {
  const Scratch<T> squares(points.count);
  find_nearest(points, centres, labels, squares.data());
  return kernels<KMeansKernels<T>>().weighted_sum(squares.data(), weights, points.count);
}

#define EMERY_INSTANTIATE_LLOYD(Rows, T)                                                      \
  template LloydResult run_lloyd(Rows<T>, const double*, int64_t, T*, int32_t*, LloydOptions, \
                                 const Shards&);                                              \
  template double label_points(Rows<T>, const double*, Points<T>, int32_t*);
EMERY_FOR_EACH_POINTS(EMERY_INSTANTIATE_LLOYD)

}  // namespace emery

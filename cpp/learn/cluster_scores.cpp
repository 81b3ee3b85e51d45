#include "learn/cluster_scores.h"

#include "core/host.h"
#include "core/scratch.h"

namespace emery {
namespace {

// Adds up distances by cluster, one square tile of pairs at a time. A block's sums are laid out
// as [cluster][point].
template <class T>
class DistanceSums {
 public:
  static constexpr int64_t kSide = 96;  // Whole register tiles of any width, and within L2.

  explicit DistanceSums(const SilhouetteProblem<T>& problem)
      : problem_(problem), sizes_(problem.clusters) {
    for (int64_t row = 0; row < problem.points.count; ++row) ++sizes_[problem.labels[row]];
  }

  // Adds to the sums of block `a` its distances to block `b` and, if they are given, to b's sums
  // the same distances.
  void add(int64_t a, int64_t b, double* a_sums, double* b_sums) const {
    const Points<T> ours = block(a), theirs = block(b);
    const Scratch<T> tile(kSide * kSide);
    problem_.squared ? pairwise_powers(theirs, ours, problem_.metric, tile.data())
                     : pairwise_distances(theirs, ours, tile.data(), problem_.metric);
    for (int64_t j = 0; j < theirs.count; ++j) {
      double* sums = a_sums + problem_.labels[b * kSide + j] * kSide;
#pragma omp simd
      for (int64_t i = 0; i < ours.count; ++i) sums[i] += tile[j * ours.count + i];
    }
    for (int64_t i = 0; b_sums && i < ours.count; ++i) {
      double* sums = b_sums + problem_.labels[a * kSide + i] * kSide;
#pragma omp simd
      for (int64_t j = 0; j < theirs.count; ++j) sums[j] += tile[j * ours.count + i];
    }
    check_interrupt();
  }

  void finish(int64_t a, const double* sums, double* own_sums, double* other_means) const {
    for (int64_t i = 0, row = a * kSide; i < block(a).count; ++i, ++row) {
      own_sums[row] = sums[problem_.labels[row] * kSide + i];
      double least = INFINITY;
      for (int64_t cluster = 0; cluster < problem_.clusters; ++cluster) {
        if (cluster != problem_.labels[row])
          least = std::min(least, sums[cluster * kSide + i] / sizes_[cluster]);
      }
      other_means[row] = least;
    }
  }

 private:
  Points<T> block(int64_t index) const {
    return problem_.points.slice(index * kSide,
                                 std::min((index + 1) * kSide, problem_.points.count));
  }

  SilhouetteProblem<T> problem_;
  std::vector<double> sizes_;
};

}  // namespace

template <class T>
void silhouette_terms(const SilhouetteProblem<T>& problem, double* own_sums, double* other_means) {
  constexpr int64_t kSide = DistanceSums<T>::kSide, kFewClusters = 64;
  const DistanceSums<T> adder(problem);
  const int64_t blocks = divide_up(problem.points.count, kSide), size = problem.clusters * kSide;
  const double tile_cycles = kSide * (point_cycles(problem.points.features, kSide) + 3 * kSide);
  if (problem.clusters > std::max(kFewClusters, problem.points.features)) {
    return parallel_for(blocks, blocks * tile_cycles, [&](int64_t begin, int64_t end) {
      for (int64_t a = begin; a < end; ++a) {
        std::vector<double> sums(size);
        for (int64_t b = 0; b < blocks; ++b) adder.add(a, b, sums.data(), nullptr);
        adder.finish(a, sums.data(), own_sums, other_means);
      }
    });
  }
  // With few clusters all the sums can be kept, and each pair measured once. A round takes the
  // tiles on one wrapped antidiagonal, no two of which share a block.
  std::vector<double> sums(blocks * size);
  for (int64_t round = 0; round < blocks; ++round) {
    const int64_t tiles = (blocks + 2 - round % 2) / 2;
    parallel_for(tiles, tile_cycles, [&](int64_t begin, int64_t end) {
      for (int64_t step = begin; step < end; ++step) {
        const int64_t a = (round / 2 - step + blocks) % blocks, b = (round - a + blocks) % blocks;
        adder.add(a, b, &sums[a * size], a == b ? nullptr : &sums[b * size]);
      }
    });
  }
  for (int64_t a = 0; a < blocks; ++a) adder.finish(a, &sums[a * size], own_sums, other_means);
}

template <class T>
void cluster_scatter(Points<T> points, const int32_t* labels, int64_t clusters, double* centres,
                     double* squares) {
  const int64_t features = points.features;
  // Sums are of offsets from a cluster's first point, so that duplicates have exactly no scatter.
  std::vector<const T*> origins(clusters);
  std::vector<int64_t> sizes(clusters);
  for (int64_t row = 0; row < points.count; ++row) {
    if (sizes[labels[row]]++ == 0) origins[labels[row]] = points[row];
    const T *point = points[row], *origin = origins[labels[row]];
    double* sums = centres + labels[row] * features;
#pragma omp simd
    for (int64_t f = 0; f < features; ++f) sums[f] += double{point[f]} - origin[f];
  }
  for (int64_t cluster = 0; cluster < clusters; ++cluster) {
    double* centre = centres + cluster * features;
    for (int64_t f = 0; sizes[cluster] && f < features; ++f)
      centre[f] = origins[cluster][f] + centre[f] / sizes[cluster];
  }
  parallel_for(points.count, 2 * point_cycles(features), [&](int64_t begin, int64_t end) {
    for (int64_t row = begin; row < end; ++row) {
      const T* point = points[row];
      const double* centre = centres + labels[row] * features;
      double square = 0;
#pragma omp simd reduction(+ : square)
      for (int64_t f = 0; f < features; ++f)
        square += (point[f] - centre[f]) * (point[f] - centre[f]);
      squares[row] = square;
    }
  });
}

template void cluster_scatter(Points<float>, const int32_t*, int64_t, double*, double*);
template void cluster_scatter(Points<double>, const int32_t*, int64_t, double*, double*);
template void silhouette_terms(const SilhouetteProblem<float>&, double*, double*);
template void silhouette_terms(const SilhouetteProblem<double>&, double*, double*);

}  // namespace emery

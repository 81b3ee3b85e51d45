#pragma once

// Agglomerative clustering. Points have coordinates below 2 in magnitude, so that no square
// overflows even in float32, and distances are finite.

#include <span>
#include <vector>

#include "learn/distances.h"

namespace emery {

enum class Linkage { ward, single, complete, average };

// In a tree, `first` and `second` are nodes: the rows, followed by one node for each merge. Until
// then each is any row of its cluster.
struct Merge {
  int32_t first, second;
  double height;
};
using Merges = std::vector<Merge>;

// The distance from a cluster to the union of two, where the second has `share` of their rows.
inline double combine_distances(Linkage linkage, double first, double second, double share) {
  if (linkage == Linkage::average) return first + (second - first) * share;  // Keeps ties exact.
  return linkage == Linkage::single ? std::min(first, second) : std::max(first, second);
}

// Ward's criterion is the squared distance between centroids over the sum of their weights.
inline double ward_weight(double size) { return 0.5 / size; }

// Moves a centroid `share` of the way to another.
inline void blend_centroids(double* kept, const double* other, int64_t features, double share) {
#pragma omp simd
  for (int64_t f = 0; f < features; ++f) kept[f] += (other[f] - kept[f]) * share;
}

inline double squared_distance(Points<double> points, int32_t first, int32_t second) {
  double square;
  kernels<DistanceKernels<double>>().paired(points.slice(first, first + 1), points, &second,
                                            &square);
  return square;
}

// The distances between pairs of rows i < j, ordered by i and then j.
struct Condensed {
  double* values;
  int64_t count;

  int64_t size() const { return count * (count - 1) / 2; }
  int64_t offset(int64_t i) const { return i * (2 * count - i - 3) / 2 - 1; }
  double& above(int64_t i, int64_t j) const { return values[offset(i) + j]; }
};

// The metric must have a kernel. With `squared`, Euclidean distances are left as squares.
void fill_condensed(Points<double> points, Minkowski metric, bool squared, Condensed distances);

// Each of these returns merges of rows, for `build_tree`.
Merges ward_merges(Points<double> points);
Merges matrix_merges(Condensed distances, Linkage linkage);  // Overwrites the distances.
// A minimum spanning tree, in which each edge's first row is the fewer steps from row 0.
Merges spanning_tree(Points<double> points, Minkowski metric);

// Sorts merges of rows by height, and numbers their nodes.
Merges build_tree(Merges merges);

// The tree in which only clusters that an edge joins may merge. No edge is a loop or repeated.
// Ward's linkage reads the points, and the others the edges' heights.
Merges constrained_tree(Points<double> points, std::span<const Merge> edges, Linkage linkage);

// Appends a merge of each repeated row with its first copy, and returns the other rows in order.
// No search can prune among copies.
std::vector<int32_t> merge_copies(Points<double> points, Merges& merges);

// The nearest cluster found so far, and the cost of merging with it.
struct Link {
  static constexpr int32_t kNone = -1;
  double cost = DistanceBounds<double>::kInfinity;
  int32_t other = kNone;

  // Both ends rank tied links alike. Were the lowest row preferred, evenly spaced points would
  // form one long chain, with a single reciprocal pair.
  void offer(int32_t own, Link link) {
    if (link.cost > cost) return;
    if (link.cost < cost || uint32_t(own ^ link.other) < uint32_t(own ^ other)) *this = link;
  }
};

// Clusters of a reducible linkage: no union is nearer to a third cluster than both its parts were.
// Each is known by its first row.
class ReducibleClusters {
 public:
  virtual ~ReducibleClusters() = default;

  // Offers links[query] every other cluster. The queries are in order.
  virtual void find_nearest(std::span<const int32_t> queries, Link* links) = 0;
  // Each pair's first cluster absorbs its second. Pairs are in order, and share no cluster.
  virtual void merge(std::span<const Merge> pairs) = 0;
};

// Merges the clusters, listed in order, down to one. Heights are the links' costs.
void merge_reciprocal_pairs(ReducibleClusters& clusters, std::vector<int32_t> active,
                            Merges& merges);

}  // namespace emery

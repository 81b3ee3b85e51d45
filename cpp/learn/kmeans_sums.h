#pragma once

#include <memory>
#include <type_traits>
#include <vector>

#include "core/scratch.h"
#include "kernels/kmeans.h"
#include "kernels/sparse_points.h"
#include "learn/shards.h"

namespace emery {

// Each cluster's weighted sums. They are float64 sums about one of the cluster's own points, so
// they hold far from the origin, and the mean of identical points is exactly that point. Sparse
// points are summed about the origin.
template <class T>
class ClusterMoments {
 public:
  ClusterMoments(int64_t clusters, int64_t features)
      : clusters_(clusters),
        features_(features),
        anchors_(clusters * features),
        offsets_(clusters * features),
        totals_(clusters) {}

  int64_t members(int64_t cluster) const { return totals_[cluster].members; }
  // Leaves `mean` alone if the cluster is empty.
  void write_mean(int64_t cluster, T* mean) const;
  // The mean squared distance from the mean: within one cluster, and over all points.
  double variance(int64_t cluster) const;
  double total_variance() const;

  // The sums over all the shards: these themselves, or a copy that lasts until the next call.
  const ClusterMoments& pooled(const Shards& shards);

 protected:
  int64_t clusters_, features_;
  std::vector<T> anchors_;
  std::vector<double> offsets_;
  std::vector<Tally> totals_;

 private:
  double mean(int64_t cluster, int64_t feature) const;

  std::unique_ptr<ClusterMoments> pooled_;
};

// Keeps those sums up to date by visiting only the points that change cluster.
template <template <class> class Rows, class T>
class ClusterSums : public ClusterMoments<T> {
 public:
  // `labels` is watched, and must outlive this.
  ClusterSums(Rows<T> points, const double* weights, int64_t clusters, const int32_t* labels);

  // Catches up with the labels, and returns how many had changed.
  int64_t update();

 private:
  using Moments = ClusterMoments<T>;
  using Moments::anchors_, Moments::clusters_, Moments::offsets_, Moments::totals_;

  static constexpr bool kDense = std::is_same_v<Rows<T>, Points<T>>;

  void transfer(int64_t movers)
    requires kDense;
  void transfer(int64_t movers)
    requires(!kDense);
  void restart(std::vector<char> clusters);
  bool is_worn(int64_t cluster) const;

  Rows<T> points_;
  const double* weights_;
  const int32_t* labels_;
  Scratch<int32_t> counted_;  // The cluster whose sums hold each point, or -1.
};

}  // namespace emery

// Ward's linkage, from the clusters' centroids and sizes.

#include <numeric>

#include "learn/hierarchy/search.h"

namespace emery {
namespace {

class Centroids final : public ReducibleClusters {
 public:
  Centroids(Points<double> points, const std::vector<int32_t>& distinct, const Merges& copies)
      : features_(points.features),
        centroids_(points[0], points[points.count]),
        sizes_(points.count, 1),
        weights_(points.count, ward_weight(1)),
        groups_(points.count),
        search_(prepare(copies), distinct) {}

  void find_nearest(std::span<const int32_t> queries, Link* links) override {
    search_.find(queries, links);
  }

  void merge(std::span<const Merge> pairs) override {
    for (const Merge& pair : pairs) {
      absorb(pair);
      search_.update(pair.first);
      search_.remove(pair.second);
    }
  }

 private:
  GroupedPoints prepare(const Merges& copies) {
    for (const Merge& pair : copies) absorb(pair);
    std::iota(groups_.begin(), groups_.end(), 0);
    return {{centroids_.data(), std::ssize(sizes_), features_}, weights_.data(), groups_.data()};
  }

  void absorb(const Merge& pair) {
    const double size = sizes_[pair.first] += sizes_[pair.second];
    weights_[pair.first] = ward_weight(size);
    blend_centroids(&centroids_[pair.first * features_], &centroids_[pair.second * features_],
                    features_, sizes_[pair.second] / size);
  }

  int64_t features_;
  std::vector<double> centroids_, sizes_, weights_;
  std::vector<int32_t> groups_;  // Each centroid is alone in its own.
  LinkSearch search_;
};

}  // namespace

Merges ward_merges(Points<double> points) {
  Merges merges;
  const std::vector<int32_t> distinct = merge_copies(points, merges);
  Centroids centroids(points, distinct, merges);
  merge_reciprocal_pairs(centroids, distinct, merges);
  for (Merge& merge : merges) merge.height = root(merge.height);
  return merges;
}

}  // namespace emery

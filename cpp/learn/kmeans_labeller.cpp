#include "learn/kmeans_labeller.h"

#include "learn/distances.h"

namespace emery {
namespace {

// A centre more than twice a point's distance from its own cannot win it. This many root mean
// square radii is beyond that for most of a cluster's points.
constexpr double kHorizonRadii = 3;
// With fewer points than this to a cluster, distances between centres cost more than they save.
constexpr int64_t kLeastPointsToSurvey = 32;

// With so few short centres, measuring them all costs less than keeping any bound.
template <class T>
bool measures_all(int64_t features, int64_t clusters) {
  constexpr int64_t kMostBytes = 384, kChoiceFeatures = 2;  // Choosing costs as two features do.
  return features <= kShortFeatures &&
         clusters * (features + kChoiceFeatures) * int64_t{sizeof(T)} <= kMostBytes;
}

// A bound for each centre pays when a point's search costs well over their upkeep. They are never
// given more memory than the points have.
int64_t count_lower_bounds(int64_t features, int64_t clusters) {
  constexpr double kLeastSearchCycles = 450;
  const int64_t padded = round_up(clusters, kBoundsMultiple);
  return features >= padded && point_cycles(features, clusters) >= kLeastSearchCycles ? padded : 1;
}

}  // namespace

template <class T>
Labeller<Points, T>::Labeller(Points<T> points, Points<T> centres, int32_t* labels)
    : points_(points),
      centres_(centres),
      width_(measures_all<T>(points.features, centres.count)
                 ? 0
                 : count_lower_bounds(points.features, centres.count)),
      upper_(points.count),
      lower_(points.count * width_),
      known_{labels, upper_.data(), lower_.data(), width_} {
  width_ == 0 ? measure_all() : find_nearest(points, centres, known_);
}

template <class T>
void Labeller<Points, T>::measure_all() {
  parallel_for(points_.count, centres_.count, [&](int64_t begin, int64_t end) {
    kernels<KMeansKernels<T>>().label_short(points_.slice(begin, end), centres_,
                                            known_.labels + begin);
  });
}

template <class T>
void Labeller<Points, T>::update(const std::vector<T>& moves,
                                 const std::vector<double>& variances) {
  if (width_ == 0) return measure_all();
  const DistanceBounds<T> bounds(points_.features);
  std::vector<T> drifts(std::max(centres_.count, width_));
  for (int64_t j = 0; j < centres_.count; ++j) drifts[j] = bounds.upper(moves[j]);
  const auto clusters = width_ == 1 ? survey(drifts, variances) : std::vector<ClusterDrifts<T>>{};

  const PreparedTargets<T> targets(centres_);
  const auto& filters = kernels<KMeansKernels<T>>();
  const Blocks blocks(points_.count, point_cycles(points_.features, centres_.count));
  blocks.for_each([&](int64_t, int64_t begin, int64_t end) {
    const Points<T> block = points_.slice(begin, end);
    const Nearest<T> known = known_.from(begin);
    const Scratch<int32_t> unproven(block.count);
    const int64_t count =
        width_ == 1
            ? filters.filter_by_runner_up(block.count, clusters.data(), known, unproven.data())
            : filters.filter_by_centre(block, centres_, drifts.data(), known, unproven.data());
    kernels<DistanceKernels<T>>().nearest(block, {unproven.data(), count}, targets.view(), known);
  });
}

template <class T>
void Labeller<Points, T>::reassign(int64_t row, int32_t cluster) {
  known_.labels[row] = cluster;
  known_.upper[row] = DistanceBounds<T>::kInfinity;
  std::fill_n(known_.lower + row * width_, std::min(width_, centres_.count), T{0});
}

template <class T>
std::vector<ClusterDrifts<T>> Labeller<Points, T>::survey(
    const std::vector<T>& drifts, const std::vector<double>& variances) const {
  const int64_t count = centres_.count;
  const int64_t fastest = std::ranges::max_element(drifts) - drifts.begin();
  T second_fastest = 0;
  for (int64_t j = 0; j < count; ++j) {
    if (j != fastest) second_fastest = std::max(second_fastest, drifts[j]);
  }
  std::vector<ClusterDrifts<T>> clusters(count);
  for (int64_t j = 0; j < count; ++j) {
    const T any_drift = j == fastest ? second_fastest : drifts[fastest];
    clusters[j] = {drifts[j], any_drift, any_drift, 0};
  }
  if (points_.count < kLeastPointsToSurvey * count) return clusters;

  const DistanceBounds<T> bounds(points_.features);
  const Blocks blocks(count, point_cycles(points_.features, count) + count);
  blocks.for_each([&](int64_t, int64_t begin, int64_t end) {
    const Scratch<T> squares((end - begin) * count);
    kernels<DistanceKernels<T>>().pairwise(centres_.slice(begin, end), centres_, squares.data(),
                                           count, 1);
    for (int64_t own = begin; own < end; ++own) {
      const T* apart = &squares[(own - begin) * count];
      const T reach = static_cast<T>(kHorizonRadii * kHorizonRadii * variances[own]);
      T near_drift = 0, beyond = std::numeric_limits<T>::max();
      for (int64_t j = 0; j < count; ++j) {
        if (j == own) continue;
        if (apart[j] < reach) {
          near_drift = std::max(near_drift, drifts[j]);
        } else {
          beyond = std::min(beyond, apart[j]);
        }
      }
      clusters[own].near_drift = near_drift;
      clusters[own].horizon = bounds.lower(beyond);
    }
  });
  return clusters;
}

template class Labeller<Points, float>;
template class Labeller<Points, double>;

}  // namespace emery

#include "learn/kmeans_sums.h"

#include <array>
#include <atomic>

#include "learn/kmeans.h"
#include "learn/sparse_distances.h"

namespace emery {
namespace {

// A cluster is summed afresh once what has passed through its sums is this many times what is left
// in them, as when an outlier leaves: their rounding errors would otherwise stay behind.
constexpr double kMostWear = 1 << 24;

// Each shard of rows has sums of its own, and must have this much more work than merging them.
constexpr double kWorkPerMerge = 8;
constexpr double kLeastShardCycles = 50'000, kMostShards = 64;

void operator+=(Tally& total, const Tally& part) {
  total.members += part.members;
  total.weight += part.weight;
  total.squares += part.squares;
  total.gross_weight += part.gross_weight;
  total.gross_squares += part.gross_squares;
}

}  // namespace

template <template <class> class Rows, class T>
ClusterSums<Rows, T>::ClusterSums(Rows<T> points, const double* weights, int64_t clusters,
                                  const int32_t* labels)
    : Moments(clusters, points.features),
      points_(points),
      weights_(weights),
      labels_(labels),
      counted_(points.count) {
  restart(std::vector<char>(clusters, true));
}

template <template <class> class Rows, class T>
int64_t ClusterSums<Rows, T>::update() {
  std::atomic<int64_t> movers{0};
  parallel_for(points_.count, 0.25, [&](int64_t begin, int64_t end) {
    movers +=
        kernels<KMeansKernels<T>>().count_movers(labels_ + begin, &counted_[begin], end - begin);
  });
  if (movers == 0) return 0;
  transfer(movers);
  std::vector<char> worn(clusters_);
  parallel_for(clusters_, point_cycles(points_.features), [&](int64_t begin, int64_t end) {
    for (int64_t j = begin; j < end; ++j) worn[j] = is_worn(j);
  });
  if (std::ranges::count(worn, true) > 0) restart(worn);
  return movers;
}

template <template <class> class Rows, class T>
void ClusterSums<Rows, T>::transfer(int64_t movers)
  requires kDense
{
  const int64_t rows = points_.count, size = clusters_ * points_.features;
  const double cycles = rows / 2.0 + 2 * movers * point_cycles(points_.features);
  const double shard_cycles =
      std::max(kLeastShardCycles, kWorkPerMerge * clusters_ * point_cycles(points_.features));
  const int64_t shards = std::clamp(cycles / shard_cycles, 1.0, kMostShards);

  const Scratch<double> offsets(shards * size);
  const Scratch<Tally> totals(shards * clusters_);
  parallel_for(shards, cycles / shards, [&](int64_t first, int64_t last) {
    for (int64_t s = first; s < last; ++s) {
      const Tallies<T> part{anchors_.data(), &offsets[s * size], &totals[s * clusters_]};
      std::fill_n(part.offsets, size, 0.0);
      std::fill_n(part.totals, clusters_, Tally{});
      const int64_t begin = rows * s / shards, end = rows * (s + 1) / shards;
      kernels<KMeansKernels<T>>().transfer(points_.slice(begin, end),
                                           weights_ ? weights_ + begin : nullptr, labels_ + begin,
                                           counted_.data() + begin, part);
    }
  });
  parallel_for(clusters_, shards * point_cycles(points_.features),
               [&](int64_t first, int64_t last) {
                 for (int64_t s = 0; s < shards; ++s) {
                   for (int64_t j = first; j < last; ++j) totals_[j] += totals[s * clusters_ + j];
#pragma omp simd
                   for (int64_t i = first * points_.features; i < last * points_.features; ++i) {
                     offsets_[i] += offsets[s * size + i];
                   }
                 }
               });
}

// Sums for each shard of rows would outweigh the points, so threads share out the clusters instead.
template <template <class> class Rows, class T>
void ClusterSums<Rows, T>::transfer(int64_t movers)
  requires(!kDense)
{
  std::vector<int64_t> rows;
  rows.reserve(movers);
  for (int64_t i = 0; i < points_.count; ++i) {
    if (labels_[i] != counted_[i] && (!weights_ || weights_[i] > 0)) rows.push_back(i);
  }
  const double cycles = 8.0 * movers * (point_length(points_) + 1);
  parallel_for(clusters_, cycles / clusters_, [&](int64_t first, int64_t last) {
    const auto add = [&](int64_t row, double weight, int32_t cluster) {
      if (cluster < first || cluster >= last) return;
      add_multiple(points_, row, weight, &offsets_[cluster * points_.features]);
      const double squares = weight * point_square(points_, row);
      totals_[cluster] +=
          {weight > 0 ? 1 : -1, weight, squares, std::abs(weight), std::abs(squares)};
    };
    for (const int64_t row : rows) {
      const double weight = weights_ ? weights_[row] : 1;
      add(row, -weight, counted_[row]);
      add(row, weight, labels_[row]);
    }
  });
  std::copy_n(labels_, points_.count, counted_.data());
}

template <template <class> class Rows, class T>
void ClusterSums<Rows, T>::restart(std::vector<char> clusters) {
  const int64_t features = points_.features;
  std::atomic<int64_t> movers{0};
  parallel_for(points_.count, 2, [&](int64_t begin, int64_t end) {
    int64_t count = 0;
    for (int64_t i = begin; i < end; ++i) {
      if (!clusters[labels_[i]]) continue;
      counted_[i] = -1;
      ++count;
    }
    movers += count;
  });
  int64_t unanchored = 0;
  for (int64_t j = 0; j < clusters_; ++j) {
    if (!clusters[j]) continue;
    std::fill_n(&offsets_[j * features], features, 0.0);
    totals_[j] = {};
    ++unanchored;
  }
  for (int64_t i = 0; kDense && i < points_.count && unanchored > 0; ++i) {
    if (!clusters[labels_[i]] || (weights_ && weights_[i] == 0)) continue;
    copy_point(points_, i, &anchors_[labels_[i] * features]);
    clusters[labels_[i]] = false;
    --unanchored;
  }
  transfer(movers);
}

template <template <class> class Rows, class T>
bool ClusterSums<Rows, T>::is_worn(int64_t cluster) const {
  const Tally& total = totals_[cluster];
  return total.gross_weight > kMostWear * total.weight ||
         total.gross_squares > kMostWear * total.weight * this->variance(cluster);
}

template <class T>
double ClusterMoments<T>::mean(int64_t cluster, int64_t feature) const {
  const int64_t i = cluster * features_ + feature;
  return anchors_[i] + offsets_[i] / totals_[cluster].weight;
}

template <class T>
void ClusterMoments<T>::write_mean(int64_t cluster, T* target) const {
  if (members(cluster) == 0) return;
#pragma omp simd
  for (int64_t f = 0; f < features_; ++f) target[f] = static_cast<T>(mean(cluster, f));
}

template <class T>
double ClusterMoments<T>::variance(int64_t cluster) const {
  if (members(cluster) == 0) return 0;
  const double* offsets = &offsets_[cluster * features_];
  const double share = 1 / totals_[cluster].weight;
  double anchor_to_mean = 0;
#pragma omp simd reduction(+ : anchor_to_mean)
  for (int64_t f = 0; f < features_; ++f) {
    anchor_to_mean += (share * offsets[f]) * (share * offsets[f]);
  }
  return std::max(0.0, share * totals_[cluster].squares - anchor_to_mean);
}

template <class T>
double ClusterMoments<T>::total_variance() const {
  // Merges the clusters one by one, by the update of Chan, Golub and LeVeque.
  std::vector<double> grand_mean(features_);
  double weight = 0, squares = 0;
  for (int64_t j = 0; j < clusters_; ++j) {
    if (members(j) == 0) continue;
    const double added = totals_[j].weight, share = added / (weight + added);
    for (int64_t f = 0; f < features_; ++f) {
      const double gap = mean(j, f) - grand_mean[f];
      grand_mean[f] += share * gap;
      squares += weight * share * gap * gap;
    }
    squares += added * variance(j);
    weight += added;
  }
  return squares / weight;
}

template <class T>
const ClusterMoments<T>& ClusterMoments<T>::pooled(const Shards& shards) {
  if (shards.count == 1) return *this;
  if (!pooled_) pooled_ = std::make_unique<ClusterMoments>(clusters_, features_);

  // Each cluster takes its anchor from the first shard that has members of it.
  std::vector<double> counts(clusters_), anchors(anchors_.size());
  for (int64_t j = 0; j < clusters_; ++j) counts[j] = members(j);
  counts = shards.gather(counts);
  for (int64_t j = 0; j < clusters_; ++j) {
    int64_t first = 0;
    while (first < shards.index && counts[first * clusters_ + j] == 0) ++first;
    if (first < shards.index || members(j) == 0) continue;
    std::copy_n(&anchors_[j * features_], features_, &anchors[j * features_]);
  }
  shards.add_up(anchors);

  // For each cluster: its offsets about that anchor, then its members, weight and squares.
  const int64_t width = features_ + 3;
  std::vector<double> sums(clusters_ * width);
  for (int64_t j = 0; j < clusters_; ++j) {
    if (members(j) == 0) continue;
    const double weight = totals_[j].weight;
    double* row = &sums[j * width];
    double squares = totals_[j].squares;
    for (int64_t f = 0, i = j * features_; f < features_; ++f, ++i) {
      const double shift = anchors_[i] - anchors[i];
      row[f] = offsets_[i] + weight * shift;
      squares += shift * (offsets_[i] + row[f]);
    }
    std::ranges::copy(std::array<double, 3>{1.0 * members(j), weight, squares}, row + features_);
  }
  shards.add_up(sums);

  std::ranges::copy(anchors, pooled_->anchors_.begin());
  for (int64_t j = 0; j < clusters_; ++j) {
    std::copy_n(&sums[j * width], features_, &pooled_->offsets_[j * features_]);
    const double* tally = &sums[j * width + features_];
    pooled_->totals_[j] = {static_cast<int64_t>(tally[0]), tally[1], tally[2], 0, 0};
  }
  return *pooled_;
}

template class ClusterMoments<float>;
template class ClusterMoments<double>;
#define EMERY_INSTANTIATE_SUMS(Rows, T) template class ClusterSums<Rows, T>;
EMERY_FOR_EACH_POINTS(EMERY_INSTANTIATE_SUMS)

}  // namespace emery

#include "learn/neighbours.h"

#include "core/host.h"
#include "core/scratch.h"

namespace emery {
namespace {

// Measures every pair.
template <class T>
class FullScan final : public NeighbourIndex<T> {
 public:
  FullScan(Points<T> points, Minkowski metric) : points_(points), metric_(metric) {}

  void search(Points<T> queries, Neighbourhood wanted,
              NeighbourIndex<T>::Report report) const override {
    const Blocks blocks(queries.count,
                        point_cycles(points_.features, points_.count) + 4 * points_.count);
    blocks.for_each([&](int64_t, int64_t begin, int64_t end) {
      std::vector<Shortlist<T>> lists(end - begin, {wanted, metric_});
      const Scratch<T> powers((end - begin) * kChunk);
      for (int64_t first = 0; first < points_.count; first += kChunk) {
        const Points<T> chunk = points_.slice(first, std::min(first + kChunk, points_.count));
        pairwise_powers(queries.slice(begin, end), chunk, metric_, powers.data());
        const T* power = powers.data();
        for (Shortlist<T>& list : lists) {
          for (int32_t row = first; row < first + chunk.count; ++row) list.offer({*power++, row});
        }
        check_interrupt();
      }
      for (int64_t i = begin; i < end; ++i) {
        lists[i - begin].drain([&](auto found) { report(i, found); });
      }
    });
  }

 private:
  static constexpr int64_t kChunk = 256;
  Points<T> points_;
  Minkowski metric_;
};

// How many features vary enough, in a sample of the points, to decide which are near each other.
template <class T>
int64_t count_deciding_features(Points<T> points) {
  const std::vector<T> centre = rough_centre(points, {nullptr, points.count});
  std::vector<double> spreads(points.features);
  for (int64_t i = 0; i < points.count; i += divide_up(points.count, 64)) {
    for (int64_t f = 0; f < points.features; ++f) spreads[f] += std::abs(points[i][f] - centre[f]);
  }
  const double least = std::ranges::max(spreads) / 16;
  return std::ranges::count_if(spreads, [=](double spread) { return spread >= least; });
}

}  // namespace

template <class T>
void Shortlist<T>::insert(Neighbour<T> candidate) {
  if (kept_.size() < most_) {
    kept_.push_back(candidate);
    if (kept_.size() < most_) return;
    std::make_heap(kept_.begin(), kept_.end());
  } else {
    size_t hole = 0;
    for (size_t child; (child = 2 * hole + 1) < most_; hole = child) {
      child += child + 1 < most_ && kept_[child] < kept_[child + 1];
      if (kept_[child] < candidate) break;
      kept_[hole] = kept_[child];
    }
    kept_[hole] = candidate;
  }
  worst_ = kept_.front();
}

template <class T>
void Shortlist<T>::drain(FunctionRef<void(std::span<const Neighbour<T>>)> take) {
  if (ordered_) std::sort(kept_.begin(), kept_.end());
  take(kept_);
  kept_.clear();
  worst_ = edge_;
}

template <class T>
bool tree_prunes(Points<T> points) {
  // A tree's search reaches about twice as many leaves for each further feature that matters.
  constexpr int64_t kMostTreeFeatures = 32;
  return points.features <= kMostTreeFeatures &&
         count_deciding_features(points) <= std::max(4.0, std::log2(points.count) - 7);
}

template <class T>
std::unique_ptr<NeighbourIndex<T>> NeighbourIndex<T>::build(Points<T> points, Minkowski metric) {
  // A tree also serves where no kernel does, since there any pruning at all pays.
  if (tree_prunes(points) || !metric.has_kernel()) return build_kd_tree(points, metric);
  constexpr int64_t kLeastScreened = 512;
  if (metric.p == 2 && points.count >= kLeastScreened) return build_screened_scan(points);
  return std::make_unique<FullScan<T>>(points, metric);
}

template bool tree_prunes(Points<float>);
template bool tree_prunes(Points<double>);
template class Shortlist<float>;
template class Shortlist<double>;
template class NeighbourIndex<float>;
template class NeighbourIndex<double>;

}  // namespace emery

// A balanced k-d tree whose nodes keep their bounding boxes.

#include "core/host.h"
#include "learn/neighbours.h"

namespace emery {
namespace {

template <class T>
class KdTree final : public NeighbourIndex<T> {
 public:
  KdTree(Points<T> points, Minkowski metric)
      : features_(points.features), count_(points.count), metric_(metric) {
    while (leaves_ * kLeafSize < count_) leaves_ *= 2;
    members_.resize(count_);
    for (int32_t row = 0; row < count_; ++row) members_[row].row = row;
    boxes_.resize(2 * leaves_ * 2 * features_);
    first_rows_.resize(2 * leaves_);
    values_.resize(leaves_ * features_ * kLeafSize);
    for (int64_t width = 1; width <= leaves_; width *= 2) {
      parallel_for(width, (30.0 + 2 * features_) * count_ / width, [&](int64_t begin, int64_t end) {
        for (int64_t i = begin; i < end; ++i) {
          build_node(points, width + i, i * count_ / width, (2 * i + 1) * count_ / (2 * width),
                     (i + 1) * count_ / width);
        }
      });
    }
  }

  void search(Points<T> queries, Neighbourhood wanted,
              NeighbourIndex<T>::Report report) const override {
    const double reached = std::min<double>(count_, kLeafSize * std::exp2(features_));
    const double cycles = 1000 + reached * features_ * (metric_.has_kernel() ? 1 : kPowCycles);
    parallel_for(queries.count, cycles, [&](int64_t begin, int64_t end) {
      Shortlist<T> list(wanted, metric_);
      for (int64_t i = begin; i < end; ++i) {
        find(queries[i], list);
        list.drain([&](auto found) { report(i, found); });
        if (i % 16 == 0) check_interrupt();
      }
    });
  }

 private:
  static constexpr int kLeafSize = 32;

  void build_node(Points<T> points, int64_t node, int64_t begin, int64_t middle, int64_t end) {
    T *low = &boxes_[node * 2 * features_], *high = low + features_;
    std::fill_n(low, features_, DistanceBounds<T>::kInfinity);
    std::fill_n(high, features_, -DistanceBounds<T>::kInfinity);
    int32_t first_row = INT32_MAX;
    for (int64_t i = begin; i < end; ++i) {
      const T* point = points[members_[i].row];
      first_row = std::min(first_row, members_[i].row);
      for (int64_t f = 0; f < features_; ++f) {
        low[f] = std::min(low[f], point[f]);
        high[f] = std::max(high[f], point[f]);
      }
    }
    first_rows_[node] = first_row;
    if (node >= leaves_) {
      T* leaf = &values_[(node - leaves_) * features_ * kLeafSize];
      for (int64_t i = begin; i < end; ++i) {
        for (int64_t f = 0; f < features_; ++f)
          leaf[f * kLeafSize + i - begin] = points[members_[i].row][f];
      }
      return;
    }
    int64_t widest = 0;
    for (int64_t f = 1; f < features_; ++f) {
      if (high[f] - low[f] > high[widest] - low[widest]) widest = f;
    }
    for (int64_t i = begin; i < end; ++i) members_[i].power = points[members_[i].row][widest];
    std::nth_element(members_.begin() + begin, members_.begin() + middle, members_.begin() + end);
  }

  void find(const T* query, Shortlist<T>& list) const {
    const T p = static_cast<T>(metric_.p);
    if (p == 2) return visit(1, query, list, [](T sum, T gap) { return sum + gap * gap; });
    if (p == 1) return visit(1, query, list, [](T sum, T gap) { return sum + std::abs(gap); });
    if (std::isinf(p))
      return visit(1, query, list, [](T most, T gap) { return std::max(most, std::abs(gap)); });
    visit(1, query, list, [p](T sum, T gap) { return sum + std::pow(std::abs(gap), p); });
  }

  // Comes no later than any of the node's points, even after rounding: its terms are no larger
  // than theirs and are added in the same order. The row lets a search skip runs of duplicates.
  Neighbour<T> bound(int64_t node, const T* query, auto add) const {
    const T *low = &boxes_[node * 2 * features_], *high = low + features_;
    T power = 0;
    for (int64_t f = 0; f < features_; ++f) {
      power = add(power, query[f] - std::min(std::max(query[f], low[f]), high[f]));
    }
    return {power, first_rows_[node]};
  }

  template <class Add>
  void visit(int64_t node, const T* query, Shortlist<T>& list, Add add) const {
    if (node >= leaves_) return scan(node - leaves_, query, list, add);
    const Neighbour<T> bounds[] = {bound(2 * node, query, add), bound(2 * node + 1, query, add)};
    const int nearer = bounds[1] < bounds[0];
    if (list.admits(bounds[nearer])) visit(2 * node + nearer, query, list, add);
    if (list.admits(bounds[1 - nearer])) visit(2 * node + 1 - nearer, query, list, add);
  }

  void scan(int64_t leaf, const T* query, Shortlist<T>& list, auto add) const {
    T powers[kLeafSize] = {};
    const T* values = &values_[leaf * features_ * kLeafSize];
    for (int64_t f = 0; f < features_; ++f, values += kLeafSize) {
      const T coordinate = query[f];
#pragma omp simd
      for (int i = 0; i < kLeafSize; ++i) powers[i] = add(powers[i], coordinate - values[i]);
    }
    const int64_t begin = leaf * count_ / leaves_, end = (leaf + 1) * count_ / leaves_;
    for (int64_t i = begin; i < end; ++i) {
      if (powers[i - begin] <= list.limit()) list.offer({powers[i - begin], members_[i].row});
    }
  }

  // Node n has children 2n and 2n + 1; the root is 1. Each level shares the members out evenly.
  int64_t features_, count_, leaves_ = 1;
  Minkowski metric_;
  std::vector<Neighbour<T>> members_;  // Rows in leaf order, with the coordinate last split on.
  std::vector<T> boxes_;               // [node][low, high][feature]
  std::vector<int32_t> first_rows_;    // [node]
  std::vector<T> values_;              // [leaf][feature][member]
};

}  // namespace

template <class T>
std::unique_ptr<NeighbourIndex<T>> build_kd_tree(Points<T> points, Minkowski metric) {
  return std::make_unique<KdTree<T>>(points, metric);
}

template std::unique_ptr<NeighbourIndex<float>> build_kd_tree(Points<float>, Minkowski);
template std::unique_ptr<NeighbourIndex<double>> build_kd_tree(Points<double>, Minkowski);

}  // namespace emery
